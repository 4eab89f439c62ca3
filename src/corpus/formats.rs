//! `VkFormat` by name, for the formats that vertices and attachments can have.

use anyhow::{Result, anyhow};

use crate::pipeline::Format;

const EIGHT: &[&str] = &["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "SRGB"];
const SIXTEEN: &[&str] = &["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "SFLOAT"];
const TEN: &[&str] = &["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT"];
const WIDE: &[&str] = &["UINT", "SINT", "SFLOAT"];

/// Runs of consecutive formats: the first's number, the name with `*` for each numeric type, those
/// types, and the size in bytes.
const RUNS: &[(u32, &str, &[&str], u32)] = &[
    (0, "*", &["UNDEFINED"], 0),
    (2, "*_UNORM_PACK16", &["R4G4B4A4", "B4G4R4A4", "R5G6B5", "B5G6R5"], 2),
    (6, "*_UNORM_PACK16", &["R5G5B5A1", "B5G5R5A1", "A1R5G5B5"], 2),
    (9, "R8_*", EIGHT, 1),
    (16, "R8G8_*", EIGHT, 2),
    (23, "R8G8B8_*", EIGHT, 3),
    (30, "B8G8R8_*", EIGHT, 3),
    (37, "R8G8B8A8_*", EIGHT, 4),
    (44, "B8G8R8A8_*", EIGHT, 4),
    (51, "A8B8G8R8_*_PACK32", EIGHT, 4),
    (58, "A2R10G10B10_*_PACK32", TEN, 4),
    (64, "A2B10G10R10_*_PACK32", TEN, 4),
    (70, "R16_*", SIXTEEN, 2),
    (77, "R16G16_*", SIXTEEN, 4),
    (84, "R16G16B16_*", SIXTEEN, 6),
    (91, "R16G16B16A16_*", SIXTEEN, 8),
    (98, "R32_*", WIDE, 4),
    (101, "R32G32_*", WIDE, 8),
    (104, "R32G32B32_*", WIDE, 12),
    (107, "R32G32B32A32_*", WIDE, 16),
    (110, "R64_*", WIDE, 8),
    (113, "R64G64_*", WIDE, 16),
    (116, "R64G64B64_*", WIDE, 24),
    (119, "R64G64B64A64_*", WIDE, 32),
    (122, "*_UFLOAT_PACK32", &["B10G11R11", "E5B9G9R9"], 4),
];

fn all() -> impl Iterator<Item = (String, Format)> {
    RUNS.iter().flat_map(|&(first, pattern, types, _)| {
        (first..).zip(types).map(|(number, name)| (pattern.replace('*', name), Format(number)))
    })
}

/// `VK_FORMAT_` and the letter case are optional.
pub fn by_name(name: &str) -> Result<Format> {
    let upper = name.trim().to_ascii_uppercase();
    let wanted = upper.strip_prefix("VK_FORMAT_").unwrap_or(&upper);
    all().find(|(known, _)| known == wanted).map(|(_, format)| format).ok_or_else(|| {
        let nearest = all().map(|(known, _)| known).min_by_key(|k| strsim::levenshtein(k, wanted));
        anyhow!("unknown format `{name}`; did you mean {}?", nearest.unwrap_or_default())
    })
}

/// The size of a format from [`by_name`] or [`wide`].
pub fn bytes(format: Format) -> u32 {
    RUNS.iter().rfind(|run| run.0 <= format.0).map_or(0, |run| run.3)
}

/// The format with `count` channels that holds a scalar without loss.
pub fn wide(scalar: crate::pipeline::reflect::Scalar, count: u32) -> Format {
    use crate::pipeline::reflect::Scalar;
    let numeric_type = match scalar {
        Scalar::Bool | Scalar::Unsigned(_) => 0,
        Scalar::Signed(_) => 1,
        Scalar::Float(_) => 2,
    };
    let first = if scalar.bits() == 64 { 110 } else { 98 };
    Format(first + 3 * (count.clamp(1, 4) - 1) + numeric_type)
}
