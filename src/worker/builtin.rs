//! The backend as a worker.

use super::Compiler;
use crate::backend::{self, Error, Listings, OPTIONS, Options};
use crate::pipeline::Pipeline;
use crate::protocol::{
    Executable, Greeting, OptionInfo, PackedBinary, Reply, Statistic, Value, Want,
};

pub struct Builtin {
    options: Options,
}

impl Builtin {
    pub fn new(settings: &[(String, String)]) -> Result<Self, String> {
        let mut options = Options::default();
        for (key, value) in settings {
            options.set(key, value)?;
        }
        Ok(Self { options })
    }
}

impl Compiler for Builtin {
    fn greeting(&self) -> Greeting {
        let options = OPTIONS.iter().map(|option| OptionInfo {
            key: option.key.into(),
            default: option.default.into(),
            values: option.values.into(),
            help: option.help.into(),
        });
        let program = std::env::current_exe();
        Greeting {
            compiler: concat!("shaderdiff ", env!("CARGO_PKG_VERSION")).into(),
            target: backend::TARGET.into(),
            options: options.collect(),
            files: program.map(|path| path.to_string_lossy().into_owned()).into_iter().collect(),
            ..Greeting::default()
        }
    }

    fn compile(&mut self, pipeline: &Pipeline, want: Want) -> Reply {
        let listings = Listings { assembly: want.assembly, passes: want.passes };
        match backend::compile(pipeline, &self.options, listings) {
            Ok(executables) => Reply::Compiled(
                executables.into_iter().map(|executable| message(executable, want)).collect(),
            ),
            Err(Error::Unsupported(feature)) => Reply::Unsupported(feature),
            Err(error) => Reply::Failed(error.to_string()),
        }
    }
}

fn message(executable: backend::Executable, want: Want) -> Executable {
    let statistics = executable.statistics.iter().map(|statistic| Statistic {
        name: statistic.name.into(),
        value: Value::Unsigned(statistic.value),
        more_is_better: statistic.more_is_better,
    });
    Executable {
        name: executable.name,
        subgroup_size: executable.binary.abi.wave_size,
        statistics: statistics.collect(),
        binary: want.binary.then(|| PackedBinary::pack(&executable.binary)),
        assembly: executable.assembly,
        pressure: executable.pressure,
        passes: executable.passes.into_iter().map(|(name, text)| (name.into(), text)).collect(),
    }
}
