//! The messages between the harness and a worker, as `docs/protocol.md` describes them.
//!
//! Today's harness drives the workers of every earlier revision, so a field may be added, with a
//! default, but never renamed or given another meaning.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Read};

use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_bytes::ByteBuf;

use crate::isa::abi::Binary;
use crate::pipeline::Pipeline;

pub const VERSION: u32 = 1;
/// Holds [`VERSION`] in a worker's environment, so that a program can tell that it is one.
pub const VARIABLE: &str = "SHADERDIFF_PROTOCOL";

/// Begins every frame, so that stray output is not taken for a length.
const MAGIC: [u8; 4] = *b"SDWF";
const HEADER_BYTES: usize = 8;
const MAX_FRAME_BYTES: u32 = 2 << 30;
/// No message nests this deep; the bound keeps a damaged one from overflowing the stack.
const MAX_DEPTH: usize = 32;

/// The harness's first message.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    pub version: u32,
    /// Keys and values, to be applied in this order.
    pub options: Vec<(String, String)>,
}

/// The answer to [`Setup`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Greeting {
    pub version: u32,
    /// What a person would call the compiler, with its version.
    pub compiler: String,
    pub target: String,
    pub options: Vec<OptionInfo>,
    /// Files besides the program whose contents decide the results, such as a driver's library.
    pub files: Vec<String>,
    /// Why the worker cannot start, or does not take the options.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OptionInfo {
    pub key: String,
    pub default: String,
    pub values: String,
    pub help: String,
}

/// Every later message of the harness.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Request<'a> {
    pub pipeline: Cow<'a, Pipeline>,
    #[serde(default)]
    pub want: Want,
}

/// What to send besides the statistics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Want {
    pub binary: bool,
    pub assembly: bool,
    pub passes: bool,
}

/// The answer to a [`Request`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Compiled(Vec<Executable>),
    /// The feature's name.
    Unsupported(String),
    /// The cause.
    Failed(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Executable {
    pub name: String,
    pub subgroup_size: u32,
    pub statistics: Vec<Statistic>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binary: Option<PackedBinary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assembly: Option<String>,
    /// For each instruction of `assembly`, how many vector registers hold a live value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pressure: Vec<u16>,
    /// Each pass's name and the program after it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passes: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statistic {
    pub name: Cow<'static, str>,
    pub value: Value,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub more_is_better: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Bool(bool),
}

/// What `untagged` derives would buffer each value, and try the variants one by one.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Number;

        impl Visitor<'_> for Number {
            type Value = Value;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a statistic's value: an integer, a float or a boolean")
            }

            fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
                Ok(Value::Unsigned(number))
            }

            fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
                Ok(number.try_into().map_or(Value::Signed(number), Value::Unsigned))
            }

            fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
                Ok(Value::Float(number))
            }

            fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
                Ok(Value::Bool(truth))
            }
        }

        deserializer.deserialize_any(Number)
    }
}

/// A [`Binary`] as a message of its own. Only the verifier opens it, so an ABI record from a later
/// revision costs the verification and not the statistics.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PackedBinary(ByteBuf);

impl PackedBinary {
    pub fn pack(binary: &Binary) -> Self {
        Self(ByteBuf::from(rmp_serde::to_vec_named(binary).expect("plain data")))
    }

    #[cfg(feature = "harness")]
    pub fn unpack(&self) -> io::Result<Binary> {
        decode(&self.0)
    }
}

/// Replaces the contents of `frame` with `message`, ready to be sent.
pub fn encode(message: &impl Serialize, frame: &mut Vec<u8>) -> io::Result<()> {
    frame.clear();
    frame.extend(MAGIC);
    frame.extend([0; 4]);
    rmp_serde::encode::write_named(frame, message).map_err(invalid)?;
    let length = checked_length(frame.len() - HEADER_BYTES)?;
    frame[MAGIC.len()..HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

/// Reads a frame's payload into `payload`. Returns `false` if the stream ended before the frame.
pub fn read_frame(stream: &mut impl Read, payload: &mut Vec<u8>) -> io::Result<bool> {
    let mut read = |count: usize, into: &mut Vec<u8>| {
        into.clear();
        // The buffer grows with the bytes that arrive, whatever length was announced.
        stream.by_ref().take(count as u64).read_to_end(into)
    };
    if read(HEADER_BYTES, payload)? == 0 {
        return Ok(false);
    }
    if !payload.iter().zip(MAGIC).all(|(byte, magic)| *byte == magic) {
        return Err(invalid(format!("expected a frame, found `{}`", payload.escape_ascii())));
    }
    let cut_off = || io::Error::new(io::ErrorKind::UnexpectedEof, "a frame is cut off");
    let &[_, _, _, _, a, b, c, d] = payload.as_slice() else { return Err(cut_off()) };
    let length = checked_length(u32::from_le_bytes([a, b, c, d]) as usize)? as usize;
    if read(length, payload)? == length { Ok(true) } else { Err(cut_off()) }
}

pub fn decode<T: DeserializeOwned>(payload: &[u8]) -> io::Result<T> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(payload);
    deserializer.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut deserializer).map_err(invalid)
}

fn checked_length(length: usize) -> io::Result<u32> {
    u32::try_from(length)
        .ok()
        .filter(|length| *length <= MAX_FRAME_BYTES)
        .ok_or_else(|| invalid(format!("a frame of {length} bytes is past the limit of 2 GiB")))
}

fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::pipeline::{Stage, StageKind};

    fn framed(message: &impl Serialize) -> Vec<u8> {
        let mut frame = Vec::new();
        encode(message, &mut frame).unwrap();
        frame
    }

    fn receive<T: DeserializeOwned>(mut bytes: &[u8]) -> io::Result<Option<T>> {
        let mut payload = Vec::new();
        let arrived = read_frame(&mut bytes, &mut payload);
        assert!(payload.capacity() < 1 << 16, "the buffer grew to an announced length");
        arrived?.then(|| decode(&payload)).transpose()
    }

    fn request() -> Request<'static> {
        let stage = Stage {
            kind: StageKind::Compute,
            spirv: vec![0x0723_0203, 0x0001_0000, 7],
            entry_point: "main".into(),
            specialization: Vec::new(),
            required_subgroup_size: Some(32),
        };
        let pipeline = Pipeline { stages: vec![stage], ..Pipeline::default() };
        Request { pipeline: Cow::Owned(pipeline), want: Want::default() }
    }

    fn reply() -> Reply {
        let values =
            [Value::Unsigned(u64::MAX), Value::Signed(-3), Value::Float(0.5), Value::Bool(true)];
        let statistic = |value| Statistic { name: "Cycles".into(), value, more_is_better: false };
        Reply::Compiled(vec![Executable {
            name: "compute".into(),
            statistics: values.map(statistic).into(),
            assembly: Some("s_endpgm".into()),
            pressure: vec![1],
            ..Executable::default()
        }])
    }

    #[test]
    fn messages_survive_the_trip() {
        assert_eq!(receive(&framed(&request())).unwrap(), Some(request()));
        assert_eq!(receive(&framed(&reply())).unwrap(), Some(reply()));
    }

    #[test]
    fn the_bytes_of_version_1_stay_readable() {
        let frame = b"SDWF\x33\0\0\0\x81\xa8compiled\x91\x82\xa4name\xa2cs\
            \xaastatistics\x91\x82\xa4name\xa5VGPRs\xa5value\x08";
        let statistic =
            Statistic { name: "VGPRs".into(), value: Value::Unsigned(8), more_is_better: false };
        let executable =
            Executable { name: "cs".into(), statistics: vec![statistic], ..Executable::default() };
        assert_eq!(receive(frame).unwrap(), Some(Reply::Compiled(vec![executable])));
    }

    #[test]
    fn unknown_fields_are_ignored() {
        let later = BTreeMap::from([("target", "GFX11"), ("mood", "good")]);
        assert_eq!(receive::<Greeting>(&framed(&later)).unwrap().unwrap().target, "GFX11");
    }

    #[test]
    fn stray_output_is_quoted() {
        let error = receive::<Reply>(b"hello\x1b[0m").unwrap_err();
        assert_eq!(error.to_string(), "expected a frame, found `hello\\x1b[0`");
    }

    #[test]
    fn deep_nesting_is_refused() {
        let payload = [&b"\x81\xa1x"[..], &[0x91; 100_000]].concat();
        assert!(decode::<Greeting>(&payload).unwrap_err().to_string().contains("depth"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_damaged_frame_is_a_message_or_an_error(
            damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6),
        ) {
            for mut frame in [framed(&request()), framed(&reply())] {
                for (position, byte) in &damage {
                    *position.get_mut(&mut frame) = *byte;
                }
                prop_assert!(!matches!(receive::<Request>(&frame), Ok(None)));
                prop_assert!(!matches!(receive::<Reply>(&frame), Ok(None)));
                prop_assert!(!matches!(receive::<Greeting>(&frame), Ok(None)));
            }
        }

        #[test]
        fn a_cut_off_frame_is_an_error(end: prop::sample::Index) {
            let frame = framed(&reply());
            let error = receive::<Reply>(&frame[..1 + end.index(frame.len() - 1)]).unwrap_err();
            prop_assert_eq!(error.kind(), io::ErrorKind::UnexpectedEof);
        }
    }
}
