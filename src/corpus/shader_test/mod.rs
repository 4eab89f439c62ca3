//! shader-db's `.shader_test` files: OpenGL programs, rewritten until glslang takes them for Vulkan.

mod link;
mod modernize;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::tools::{self, Job};
use super::{Entry, Listing, Loader, PipelineType, Problem, Settings, complete, module, source};
use crate::pipeline::{Pipeline, Stage, StageKind};

const SECTIONS: [(&str, StageKind); 6] = [
    ("[vertex shader]", StageKind::Vertex),
    ("[tessellation control shader]", StageKind::TessellationControl),
    ("[tessellation evaluation shader]", StageKind::TessellationEvaluation),
    ("[geometry shader]", StageKind::Geometry),
    ("[fragment shader]", StageKind::Fragment),
    ("[compute shader]", StageKind::Compute),
];

struct ShaderTest {
    path: PathBuf,
    settings: Arc<Settings>,
}

pub fn list(
    path: PathBuf,
    database: Arc<str>,
    settings: Arc<Settings>,
) -> Result<Listing, Problem> {
    tools::OPENGL.tool()?;
    let kind = module::read_text(&path, &settings)
        .and_then(|text| Ok(PipelineType::of(sections(&text)?[0].0)))
        .map_err(|cause| Problem::new(path.display(), cause))?;
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let entry = Entry::named(database, kind, name, Arc::new(ShaderTest { path, settings }));
    Ok(Box::new(std::iter::once(Ok(entry))))
}

/// Each shader's stage and text, in the order of the stages.
fn sections(text: &str) -> Result<Vec<(StageKind, String)>> {
    let mut shaders: Vec<(StageKind, String)> = Vec::new();
    let mut in_shader = false;
    for line in text.lines() {
        let header = line.trim_end();
        if let Some(&(_, kind)) = SECTIONS.iter().find(|(name, _)| *name == header) {
            shaders.push((kind, String::new()));
            in_shader = true;
        } else if matches!(header, "[vertex program]" | "[fragment program]") {
            bail!("ARB assembly programs cannot be compiled for Vulkan");
        } else if is_header(header) {
            in_shader = false;
        } else if let (true, Some((_, body))) = (in_shader, shaders.last_mut()) {
            body.extend([line, "\n"]);
        }
    }
    ensure!(!shaders.is_empty(), "it has no section such as [fragment shader]");
    shaders.sort_by_key(|(kind, _)| *kind);
    Ok(shaders)
}

fn is_header(line: &str) -> bool {
    let name = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    name.is_some_and(|name| {
        name.len() > 3 && name.bytes().all(|c| c == b' ' || c.is_ascii_lowercase())
    })
}

impl ShaderTest {
    fn pipeline(&self) -> Result<Pipeline> {
        let text = module::read_text(&self.path, &self.settings)?;
        let shaders = sections(&text)?;
        // `-R` gathers loose uniforms into a block.
        let flags =
            "-V -R -l --quiet --auto-map-bindings --auto-map-locations --target-env vulkan1.1";
        let mut arguments: Vec<_> = flags.split(' ').map(Into::into).collect();
        let mut inputs = Vec::new();
        for (index, (kind, shader)) in shaders.iter().enumerate() {
            let name = format!("{index}.{}", source::extension(*kind));
            arguments.push(name.clone().into());
            inputs.push((name, modernize::for_vulkan(shader, *kind, &text)));
        }
        let mut kinds: Vec<StageKind> = shaders.iter().map(|(kind, _)| *kind).collect();
        kinds.dedup();
        let outputs =
            kinds.iter().map(|&kind| format!("{}.spv", source::extension(kind))).collect();
        let job = Job { arguments, inputs, outputs, reads: Some(blake3::hash(&[])) };
        let modules = tools::OPENGL.tool()?.run(&job, &self.settings)?;
        let stage = |(kind, spirv)| Stage::new(kind, spirv, "main");
        let mut stages: Vec<_> = kinds.into_iter().zip(modules).map(stage).collect();
        link::as_opengl_does(&mut stages)?;
        complete::pipeline(stages, &Default::default())
    }
}

impl Loader for ShaderTest {
    fn load(&self, _: u64) -> Result<Option<Pipeline>, Problem> {
        self.pipeline().map(Some).map_err(|cause| Problem::in_loading(self.path.display(), cause))
    }
}
