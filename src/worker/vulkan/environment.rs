//! The worker's options, and the variables that make a driver compile without a GPU or a cache.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::protocol::OptionInfo;

pub const DEFAULT_CHIP: &str = "navi21";
/// What RADV needs in place of a GPU from Mesa 26 on.
const SHIM: &str = "libamdgpu_noop_drm_shim.so";

#[derive(Default)]
pub struct Options {
    chip: Option<String>,
    ngg_culling: bool,
    pub timing: bool,
}

impl Options {
    pub fn parse(settings: &[(String, String)]) -> Result<Self> {
        // Mesa's developers are used to naming the chip in these.
        let named = ["RADV_FORCE_FAMILY", "AMDGPU_GPU_ID"].iter().find_map(|it| env::var(it).ok());
        let chip = named.filter(|name| !name.is_empty()).map(|name| name.to_ascii_lowercase());
        let mut options = Self { chip, ..Self::default() };
        for (key, value) in settings {
            let switch = || match value.as_str() {
                "on" => Ok(true),
                "off" => Ok(false),
                _ => bail!("option `{key}` takes on|off, not `{value}`"),
            };
            match key.as_str() {
                "chip" => {
                    let is_name = value.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
                    ensure!(is_name && !value.is_empty(), "`{value}` is not the name of a chip");
                    options.chip = Some(value.to_ascii_lowercase());
                }
                "ngg-culling" => options.ngg_culling = switch()?,
                "timing" => options.timing = switch()?,
                _ => bail!("unknown option `{key}`: a driver takes chip, ngg-culling and timing"),
            }
        }
        Ok(options)
    }

    pub fn described() -> Vec<OptionInfo> {
        let rows = [
            ["chip", DEFAULT_CHIP, "NAME", "The chip that RADV compiles for"],
            ["ngg-culling", "off", "on|off", "Let RADV add primitive culling to vertex shaders"],
            ["timing", "off", "on|off", "Report the time that creating each pipeline took"],
        ];
        let describe = |row: [&str; 4]| {
            let [key, default, values, help] = row.map(String::from);
            OptionInfo { key, default, values, help }
        };
        rows.map(describe).into()
    }

    pub fn chip(&self) -> &str {
        self.chip.as_deref().unwrap_or(DEFAULT_CHIP)
    }
}

/// Looks where the Vulkan loader does.
pub fn find_radv() -> Result<PathBuf> {
    let listed = |variable| env::split_paths(&env::var_os(variable).unwrap_or_default()).collect();
    let mut roots: Vec<PathBuf> = dirs::config_dir().into_iter().collect();
    roots.extend::<Vec<_>>(listed("XDG_CONFIG_DIRS"));
    roots.extend(["/etc/xdg".into(), "/etc".into()].into_iter().chain(dirs::data_dir()));
    roots.extend::<Vec<_>>(listed("XDG_DATA_DIRS"));
    roots.extend(["/usr/local/share", "/usr/share", "/run/opengl-driver/share"].map(Into::into));
    let names = [format!("radeon_icd.{}.json", env::consts::ARCH), "radeon_icd.json".into()];
    (roots.iter().filter(|root| root.is_absolute()))
        .flat_map(|root| names.iter().map(move |name| root.join("vulkan/icd.d").join(name)))
        .find(|path| path.is_file())
        .context(
            "RADV is not installed (package mesa-vulkan-drivers); \
             for your own build, use vulkan:ICD.json",
        )
}

/// The library that an ICD manifest names: a path, or a bare name for the dynamic linker.
pub fn library_of(manifest: &Path) -> Result<PathBuf> {
    let read = || -> Result<PathBuf> {
        let json: serde_json::Value = serde_json::from_slice(&std::fs::read(manifest)?)?;
        let library = json["ICD"]["library_path"].as_str().context("it has no ICD.library_path")?;
        Ok(if library.contains('/') { manifest.with_file_name(library) } else { library.into() })
    };
    read().with_context(|| format!("cannot read the driver manifest {}", manifest.display()))
}

/// Call this before the driver is loaded. Drivers other than RADV ignore its variables.
pub fn prepare(manifest: &Path, options: &Options) {
    let set = |name: &str, value: &OsStr| {
        // SAFETY: the process's only other thread is waiting for this one to end.
        unsafe { env::set_var(name, value) }
    };
    let text = |name| env::var(name).unwrap_or_default();
    set("VK_DRIVER_FILES", manifest.as_ref());
    set("VK_ICD_FILENAMES", manifest.as_ref());
    set("VK_LOADER_LAYERS_DISABLE", "~implicit~".as_ref());
    set("NODEVICE_SELECT", "1".as_ref());
    set("MESA_SHADER_CACHE_DISABLE", "true".as_ref());
    set("__GL_SHADER_DISK_CACHE", "0".as_ref());
    set("ANV_ENABLE_PIPELINE_CACHE", "false".as_ref());
    let has_shim = text("LD_PRELOAD").contains(SHIM);
    set(if has_shim { "AMDGPU_GPU_ID" } else { "RADV_FORCE_FAMILY" }, options.chip().as_ref());

    let culling =
        options.ngg_culling || text("RADV_PERFTEST").split(',').any(|flag| flag == "nggc");
    let ours = if culling { "nocache" } else { "nocache,nonggc" };
    set("RADV_DEBUG", format!("{ours},{}", text("RADV_DEBUG")).trim_end_matches(',').as_ref());
}

/// RADV's device names end like `(RADV NAVI21)`. Asked in the wrong way, it picks another chip.
pub fn check_chip(device_name: &str, chip: &str) -> Result<()> {
    let mut words = device_name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    // RADV renamed the RDNA 3 chips once they were sold.
    let renamed = [("gfx1100", "navi31"), ("gfx1101", "navi32"), ("gfx1102", "navi33")];
    let is_chip = |word: &str| {
        let word = word.to_ascii_lowercase();
        word == chip || renamed.contains(&(chip, &word))
    };
    ensure!(words.any(is_chip), "RADV was asked for {chip}, and gave `{device_name}`. {}", hint());
    Ok(())
}

pub fn hint() -> String {
    format!("From Mesa 26 on, RADV needs --env LD_PRELOAD=/path/to/{SHIM} to work without a GPU.")
}

#[cfg(test)]
mod tests {
    use super::check_chip;

    #[test]
    fn another_chip_is_refused() {
        assert!(check_chip("Null hardware (RADV NAVI21)", "navi21").is_ok());
        assert!(check_chip("AMD Radeon (RADV NAVI31)", "gfx1100").is_ok());
        for name in ["AMD Radeon Graphics (RADV RENOIR)", "Null hardware (RADV NAVI210)"] {
            assert!(check_chip(name, "navi21").unwrap_err().to_string().contains(name));
        }
    }
}
