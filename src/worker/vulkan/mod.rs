//! A Vulkan driver as a worker. It creates pipelines and asks for their statistics; nothing is run.

mod create;
mod device;
mod environment;
mod executables;
mod stand_in;

use std::path::Path;

use anyhow::{Result, bail};

use self::device::{Device, Driver};
use self::environment::Options;
use super::Compiler;
use crate::pipeline::Pipeline;
use crate::protocol::{Executable, Greeting, Reply, Statistic, Value, Want};

pub struct Vulkan {
    driver: Driver,
    /// Without and with robust buffer access, each opened when first needed.
    devices: [Option<Device>; 2],
    options: Options,
}

/// A feature that the driver lacks.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Unsupported(String);

impl Vulkan {
    /// Opens the driver that an ICD manifest names, or else the system's RADV.
    pub fn open(manifest: Option<&Path>, settings: &[(String, String)]) -> Result<Self, String> {
        let open = || -> Result<Self> {
            let options = Options::parse(settings)?;
            let manifest = manifest.map_or_else(environment::find_radv, |path| Ok(path.into()))?;
            let library = environment::library_of(&manifest)?;
            environment::prepare(&manifest, &options);
            let driver = Driver::open(&manifest, &library)?;
            if driver.is_radv {
                environment::check_chip(&driver.device_name, options.chip())?;
            } else if let Some((key, _)) = settings.iter().find(|(key, _)| key != "timing") {
                bail!("option `{key}` is for RADV, and this is {}", driver.name);
            }
            let devices = [Some(driver.open_device(false)?), None];
            Ok(Self { driver, devices, options })
        };
        open().map_err(|cause| format!("{cause:#}"))
    }

    fn executables(&mut self, given: &Pipeline, want: Want) -> Result<Vec<Executable>> {
        self.driver.check_support(given)?;
        let device = match &mut self.devices[usize::from(given.robust_buffer_access)] {
            Some(device) => device,
            closed => closed.insert(self.driver.open_device(given.robust_buffer_access)?),
        };
        let (whole, stand_ins) = stand_in::complete(given)?;
        let created = create::pipeline(device, &whole, want.assembly || want.passes)?;
        let mut executables = executables::describe(device, created.pipeline, stand_ins, want)?;
        for executable in &mut executables {
            if self.driver.is_radv {
                executable.name = executables::current_radv_name(&executable.name);
            }
            if self.options.timing {
                executable.statistics.push(Statistic {
                    name: "PSO duration (ns)".into(),
                    value: Value::Unsigned(created.duration.as_nanos() as u64),
                    more_is_better: false,
                });
            }
        }
        Ok(executables)
    }
}

impl Compiler for Vulkan {
    fn greeting(&self) -> Greeting {
        let target = match (self.driver.is_radv, self.options.chip()) {
            (true, environment::DEFAULT_CHIP) => crate::backend::TARGET.to_owned(),
            (true, chip) => chip.to_ascii_uppercase(),
            (false, _) => self.driver.device_name.clone(),
        };
        Greeting {
            compiler: self.driver.name.clone(),
            target,
            options: Options::described(),
            files: vec![self.driver.library.clone()],
            ..Greeting::default()
        }
    }

    fn compile(&mut self, pipeline: &Pipeline, want: Want) -> Reply {
        match self.executables(pipeline, want).map_err(anyhow::Error::downcast) {
            Ok(executables) => Reply::Compiled(executables),
            Err(Ok(Unsupported(feature))) => Reply::Unsupported(feature),
            Err(Err(cause)) => Reply::Failed(format!("{cause:#}")),
        }
    }
}
