//! What `--set KEY=VALUE` can change. Each option is one row of the table at the end.

/// One line of `shaderdiff options`.
pub struct OptionInfo {
    pub key: &'static str,
    pub default: &'static str,
    pub values: &'static str,
    pub help: &'static str,
}

/// Which operands of a phi prefer its register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhiAffinity {
    Killed,
    All,
    None,
}

/// A rare path of the register allocator, to be taken as often as possible.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForcedPath {
    None,
    /// No register beyond the demand. The others imply it.
    Tight,
    /// Each result pushes values out of the lowest registers.
    Evict,
    /// The whole bank is repacked whenever there is no gap.
    Compact,
}

/// Where a local array that is indexed at run time lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArrayPlacement {
    Auto,
    Selects,
    Registers,
    Scratch,
}

/// The values of an option: how they are described and parsed.
type Values<T> = (&'static str, fn(&str) -> Option<T>);

macro_rules! one_of {
    ($first:literal => $first_value:expr $(, $text:literal => $value:expr)*) => {
        (concat!($first $(, "|", $text)*), |text| match text {
            $first => Some($first_value),
            $($text => Some($value),)*
            _ => None,
        })
    };
}

macro_rules! between {
    ($low:literal, $high:literal) => {
        (concat!($low, "..", $high), |text| {
            text.parse().ok().filter(|number| ($low..=$high).contains(number))
        })
    };
}

const SWITCH: Values<bool> = one_of!("on" => true, "off" => false);

macro_rules! options {
    ($($key:literal $field:ident: $type:ty = $default:expr, $values:expr, $help:literal;)*) => {
        #[derive(Clone, Debug)]
        pub struct Options {
            $(#[doc = $help] pub $field: $type,)*
        }

        pub const OPTIONS: &[OptionInfo] = &[$({
            let values: Values<$type> = $values;
            OptionInfo { key: $key, default: $default, values: values.0, help: $help }
        },)*];

        impl Default for Options {
            fn default() -> Self {
                Self { $($field: parse($key, $default, $values).expect("a valid default"),)* }
            }
        }

        impl Options {
            pub fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
                match key {
                    $($key => self.$field = parse(key, value, $values)?,)*
                    _ => return Err(format!("unknown option `{key}`")),
                }
                Ok(())
            }
        }
    };
}

fn parse<T>(key: &str, text: &str, (described, parser): Values<T>) -> Result<T, String> {
    parser(text).ok_or_else(|| format!("option `{key}` takes {described}, not `{text}`"))
}

options! {
    "wave" wave_size: u32 = "64", one_of!("32" => 32, "64" => 64),
        "Lanes in a wave, unless the pipeline requires a size";
    "validate" validate: bool = if cfg!(debug_assertions) { "on" } else { "off" }, SWITCH,
        "Check the program after every pass, and the register allocation symbolically";
    "counters" counters: bool = "off", SWITCH,
        "Report, as statistics, how often the backend's rare paths are taken";
    "arrays" arrays: ArrayPlacement = "auto",
        one_of!("auto" => ArrayPlacement::Auto, "selects" => ArrayPlacement::Selects,
            "registers" => ArrayPlacement::Registers, "scratch" => ArrayPlacement::Scratch),
        "Where local arrays with a run-time index live";
    "opt.unroll" unroll: bool = "on", SWITCH,
        "Unroll loops with a known number of iterations";
    "opt.forward" forward: bool = "on", SWITCH,
        "Replace a load with the value that was stored or loaded there before";
    "opt.flatten" flatten: bool = "on", SWITCH,
        "Turn small branches into selections";
    "opt.hoist" hoist: bool = "on", SWITCH,
        "Move what does not change in a loop to before it";
    "opt.sink" sink: bool = "on", SWITCH,
        "Move instructions into the branch that uses them";
    "opt.merge" merge: bool = "on", SWITCH,
        "Merge loads and stores of adjacent memory";
    "opt.shrink" shrink: bool = "on", SWITCH,
        "Ask an image only for the channels that are used";
    "opt.combine" combine: bool = "on", SWITCH,
        "Combine machine instructions: fma, three-operand forms and output modifiers";
    "opt.refetch" refetch: bool = "on", SWITCH,
        "Load uniforms and descriptors again rather than spill them";
    "opt.schedule" schedule: bool = "on", SWITCH,
        "Reorder instructions to hide latency";
    "opt.peephole" peephole: bool = "on", SWITCH,
        "Remove and fuse the instructions that set `exec`, once registers are known";
    "opt.drop-skips" drop_skips: bool = "on", SWITCH,
        "Run a few instructions with no active lane rather than branch around them";
    "opt.merge-waits" merge_waits: bool = "on", SWITCH,
        "Let one wait also cover the loads that should have arrived by then";
    "ra.phi-affinity" phi_affinity: PhiAffinity = "killed",
        one_of!("killed" => PhiAffinity::Killed, "all" => PhiAffinity::All,
            "none" => PhiAffinity::None),
        "Which operands of a phi prefer its register";
    "ra.force" forced_path: ForcedPath = "none",
        one_of!("none" => ForcedPath::None, "tight" => ForcedPath::Tight,
            "evict" => ForcedPath::Evict, "compact" => ForcedPath::Compact),
        "Leave no register to spare; also move values for every result; or repack all to make room";
    "ra.max-vgprs" max_vgprs: u16 = "256", between!(24, 256),
        "Spill until this many VGPRs are enough";
    "ra.max-sgprs" max_sgprs: u16 = "106", between!(40, 106),
        "Spill until this many SGPRs, besides vcc, are enough";
    "limit.nesting" max_nesting: u32 = "1024", between!(1, 16384),
        "The deepest nesting of control flow that is compiled";
    "limit.instructions" max_instructions: u32 = "4000000", between!(1, 1000000000),
        "The most instructions in one shader after inlining";
}
