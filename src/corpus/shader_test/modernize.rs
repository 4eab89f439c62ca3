//! Rewrites OpenGL's GLSL, of any version, as GLSL 4.50 for Vulkan.
//!
//! Only names change, and the old built-ins that a shader uses are declared ahead of it, so that
//! the compiler's errors keep their line numbers.

use std::collections::HashSet;
use std::fmt::Write;

use crate::pipeline::StageKind;

/// Replaces `gl_`, which is reserved, and marks names that have become keywords.
const PREFIX: &str = "old_";

/// Fixed-function state: what declares each name (given without `gl_`), with `@` for the new name.
const STATE: &[(&str, &[&str])] = &[
    ("uniform mat3 @;", &["NormalMatrix"]),
    ("uniform float @;", &["NormalScale"]),
    ("uniform vec4 @[8];", &["ClipPlane", "TextureEnvColor"]),
    ("uniform vec4 @[8];", &["EyePlaneS", "EyePlaneT", "EyePlaneR", "EyePlaneQ"]),
    ("uniform vec4 @[8];", &["ObjectPlaneS", "ObjectPlaneT", "ObjectPlaneR", "ObjectPlaneQ"]),
    ("struct @Type { float near, far, diff; }; uniform @Type @;", &["DepthRange"]),
    ("struct @Type { vec4 color; float density, start, end, scale; }; uniform @Type @;", &["Fog"]),
    ("struct @Type { vec4 ambient; }; uniform @Type @;", &["LightModel"]),
    (
        "struct @Type { vec4 emission, ambient, diffuse, specular; float shininess; }; uniform @Type @;",
        &["FrontMaterial", "BackMaterial"],
    ),
    (
        "struct @Type { vec4 sceneColor; }; uniform @Type @;",
        &["FrontLightModelProduct", "BackLightModelProduct"],
    ),
    (
        "struct @Type { vec4 ambient, diffuse, specular; }; uniform @Type @[8];",
        &["FrontLightProduct", "BackLightProduct"],
    ),
    (
        "struct @Type { vec4 ambient, diffuse, specular, position, halfVector; vec3 spotDirection; \
         float spotExponent, spotCutoff, spotCosCutoff, constantAttenuation, linearAttenuation, \
         quadraticAttenuation; }; uniform @Type @[8];",
        &["LightSource"],
    ),
];

/// Words that later versions reserve, with the version that does. Vulkan's are always new.
const KEYWORDS: &[(u32, &[&str])] = &[
    (130, &["flat", "smooth", "noperspective", "uint", "case"]),
    (400, &["subroutine"]),
    (u32::MAX, &["sampler", "samplerShadow", "subpassInput", "common", "active", "filter"]),
    (u32::MAX, &["partition", "resource", "superp"]),
];

/// These are qualifiers if a word follows them, and else the shader's own names.
const MAYBE_QUALIFIERS: &[&str] =
    &["sample", "patch", "precise", "buffer", "shared", "coherent", "restrict"];

/// Built-in functions that shaders for older versions write for themselves.
const NEWER_FUNCTIONS: &[&str] = &[
    "inverse",
    "transpose",
    "determinant",
    "outerProduct",
    "round",
    "roundEven",
    "trunc",
    "modf",
    "sinh",
    "cosh",
    "tanh",
    "isnan",
    "isinf",
    "fma",
    "frexp",
    "ldexp",
    "bitCount",
    "findLSB",
    "findMSB",
    "bitfieldExtract",
    "bitfieldInsert",
    "bitfieldReverse",
];

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Runs of word characters, and the runs between them.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let in_word = is_word_character(text.chars().next()?);
        let end = text.find(|c| is_word_character(c) != in_word).unwrap_or(text.len());
        let piece;
        (piece, text) = text.split_at(end);
        Some(piece)
    })
}

/// `file` is the whole test, in which the stages have to agree on the size of `gl_TexCoord`.
pub fn for_vulkan(shader: &str, stage: StageKind, file: &str) -> String {
    let mut rewriter = Rewriter {
        stage,
        file,
        version: required_version(file).unwrap_or(110),
        es: false,
        preamble: String::new(),
        declared: HashSet::new(),
    };
    let body: String = (1..)
        .zip(shader.lines())
        .map(|(number, line)| rewriter.line(number, line) + "\n")
        .collect();
    let body =
        body.replace("layout(shared", "layout(std140").replace("layout(packed", "layout(std140");
    let pieces: Vec<&str> = pieces(&body).collect();
    let own_functions: HashSet<&str> = (pieces.windows(4))
        .filter(|w| is_type(w[0]) && w[1].trim().is_empty() && NEWER_FUNCTIONS.contains(&w[2]))
        .map(|window| window[2])
        .collect();
    let mut text = String::new();
    for (index, &piece) in pieces.iter().enumerate() {
        let following = pieces.get(index + 1).map_or("", |next| next.trim_start());
        match own_functions.contains(piece) {
            true => text.extend([PREFIX, piece]),
            false => text += rewriter.word(piece, following).as_deref().unwrap_or(piece),
        }
    }
    format!("#version 450\n{}#line 1\n{text}", rewriter.preamble)
}

/// The version of a shader that does not name one: `GLSL >= 1.50`, in the test's requirements.
fn required_version(file: &str) -> Option<u32> {
    let version = file.lines().find_map(|line| line.strip_prefix("GLSL >= "))?;
    version.trim().replace('.', "").parse().ok()
}

fn is_type(word: &str) -> bool {
    let base = word.trim_end_matches(['2', '3', '4', 'x']);
    matches!(base, "float" | "int" | "uint" | "bool" | "vec" | "ivec" | "uvec" | "bvec" | "mat")
}

struct Rewriter<'a> {
    stage: StageKind,
    file: &'a str,
    version: u32,
    es: bool,
    preamble: String,
    declared: HashSet<String>,
}

impl Rewriter<'_> {
    /// Notes the version, and drops it and what only OpenGL knows.
    fn line(&mut self, number: usize, line: &str) -> String {
        let words: Vec<&str> = pieces(line).map(str::trim).filter(|x| !x.is_empty()).collect();
        let kept = match words[..] {
            ["#", "version", number, ref profile @ ..] => {
                self.version = number.parse().unwrap_or(self.version);
                self.es = self.version == 100 || profile.first() == Some(&"es");
                ""
            }
            // Vulkan needs these to be enabled; other extensions are part of 4.50, or unknown.
            ["#", "extension", name, ..]
                if [
                    "ballot",
                    "vote",
                    "subgroup",
                    "int64",
                    "draw_param",
                    "stencil",
                    "layer",
                    "AMD_shader",
                ]
                .iter()
                .any(|part| name.contains(part)) =>
            {
                line
            }
            ["#", "extension", ..] => "",
            ["layout", "(", mode, _, "out", ";"] if mode.starts_with("blend_support") => "",
            // The shader's own definition of an old lookup function replaces ours.
            ["#", "define", name, ..] if self.lookup_function(name).is_some() => {
                return format!("#undef {name}\n#line {number}\n{line}");
            }
            _ => line,
        };
        kept.into()
    }

    /// Declares a name once, and returns it.
    fn declare(&mut self, name: &str, declaration: &str) -> Option<String> {
        let name = format!("{PREFIX}{name}");
        if self.declared.insert(name.clone()) {
            _ = writeln!(self.preamble, "{}", declaration.replace('@', &name));
        }
        Some(name)
    }

    /// What replaces a word. `following` is the punctuation after it.
    fn word(&mut self, word: &str, following: &str) -> Option<String> {
        let is_vertex = self.stage == StageKind::Vertex;
        if let Some(name) = word.strip_prefix("gl_") {
            return self.built_in(name);
        }
        let is_reserved = |(since, words): &(u32, &[&str])| {
            words.contains(&word)
                && (self.version < *since && self.version != 300 || *since > 130 && self.es)
        };
        Some(match word {
            "attribute" => "in".into(),
            "varying" => if is_vertex { "out" } else { "in" }.into(),
            "__VERSION__" => self.version.to_string(),
            "GL_ES" if self.es => return self.declare("ES", "#define @ 1"),
            "pixel_center_integer" => "origin_upper_left".into(),
            "samplerExternalOES" => "sampler2D".into(),
            "ftransform" => {
                let (matrix, vertex) =
                    (self.built_in("ModelViewProjectionMatrix")?, self.built_in("Vertex")?);
                return self.declare(word, &format!("vec4 @() {{ return {matrix} * {vertex}; }}"));
            }
            "texture" if !following.starts_with('(') && self.version < 130 => {
                format!("{PREFIX}{word}")
            }
            _ if word.contains("sampler2DRect") => {
                // Vulkan has no rectangle textures. Their lookups lack the level of an ordinary one's.
                let sampler = word.replace("Rect", "");
                let texel = format!("{}vec4", word.split("sampler").next()?);
                let mut lookups =
                    format!("ivec2 textureSize({sampler} s) {{ return textureSize(s, 0); }}");
                if !word.ends_with("Shadow") {
                    _ = write!(
                        lookups,
                        " {texel} texelFetch({sampler} s, ivec2 p) {{ return texelFetch(s, p, 0); }}"
                    );
                }
                self.declare(word, &lookups);
                sampler
            }
            _ if KEYWORDS.iter().any(is_reserved)
                || MAYBE_QUALIFIERS.contains(&word)
                    && !following.is_empty()
                    && self.version < 400 =>
            {
                format!("{PREFIX}{word}")
            }
            _ => return self.lookup_function(word),
        })
    }

    /// `texture2DProjLod` is `textureProjLod`, and `shadow2D` a `texture` that returns four copies.
    fn lookup_function(&mut self, word: &str) -> Option<String> {
        let rest = word.strip_prefix("texture").or(word.strip_prefix("shadow"))?;
        let shapes = ["1DArray", "2DArray", "2DRect", "1D", "2D", "3D", "Cube"];
        let variant = shapes.iter().find_map(|shape| rest.strip_prefix(shape))?;
        let variant = variant.trim_end_matches("ARB").trim_end_matches("EXT");
        let unexplained = ["Proj", "Lod", "Grad", "Offset"]
            .iter()
            .fold(variant, |rest, x| rest.trim_start_matches(x));
        if !unexplained.is_empty() {
            return None;
        }
        if word.starts_with("texture") {
            return self.declare(word, &format!("#define @ texture{variant}"));
        }
        let extra =
            ["Lod", "Grad", "Grad", "Offset"].iter().filter(|x| variant.contains(**x)).count();
        let parameters = &"s, p, a, b, c"[..4 + 3 * extra.min(3)];
        self.declare(word, &format!("#define @({parameters}) vec4(texture{variant}({parameters}))"))
    }

    /// Declares a variable of the compatibility profile, given without its `gl_`.
    fn built_in(&mut self, name: &str) -> Option<String> {
        let is_vertex = self.stage == StageKind::Vertex;
        let is_fragment = self.stage == StageKind::Fragment;
        let varying = if is_fragment { "in" } else { "out" };
        let matrix = name.trim_end_matches("Transpose").trim_end_matches("Inverse");
        let declaration = match name {
            "Vertex" | "Color" | "SecondaryColor" if is_vertex => "in vec4 @;".into(),
            _ if is_vertex && name.starts_with("MultiTexCoord") => "in vec4 @;".into(),
            "Normal" if is_vertex => "in vec3 @;".into(),
            "FogCoord" if is_vertex => "in float @;".into(),
            "Color" | "SecondaryColor" => return self.built_in(&format!("Front{name}")),
            "FrontColor" | "BackColor" | "FrontSecondaryColor" | "BackSecondaryColor" => {
                format!("{varying} vec4 @;")
            }
            "FogFragCoord" => format!("{varying} float @;"),
            "TexCoord" => format!("{varying} vec4 @[{}];", self.array_length("gl_TexCoord")),
            "ClipVertex" => "vec4 @;".into(),
            "FragColor" if is_fragment => return Some(self.built_in("FragData")? + "[0]"),
            "FragData" if is_fragment => {
                format!("out vec4 @[{}];", self.array_length("gl_FragData"))
            }
            "FragDepthEXT" => return Some("gl_FragDepth".into()),
            "InstanceID" | "InstanceIDARB" => return Some("gl_InstanceIndex".into()),
            "VertexID" => return Some("gl_VertexIndex".into()),
            _ => match matrix {
                "ModelViewMatrix" | "ProjectionMatrix" | "ModelViewProjectionMatrix" => {
                    "uniform mat4 @;".into()
                }
                "TextureMatrix" => "uniform mat4 @[8];".into(),
                _ => STATE.iter().find(|(_, names)| names.contains(&name))?.0.to_owned(),
            },
        };
        self.declare(name, &declaration)
    }

    /// One more than the highest index, or the most that there can be if one is not a number.
    fn array_length(&self, name: &str) -> u32 {
        let length = |rest: &str| {
            let (index, _) = rest.trim_start().strip_prefix('[')?.split_once(']')?;
            index.trim().parse::<u32>().ok()?.checked_add(1)
        };
        self.file.split(name).skip(1).map(|rest| length(rest).unwrap_or(8)).max().unwrap_or(1)
    }
}
