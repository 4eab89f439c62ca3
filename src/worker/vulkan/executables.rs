//! Asks the driver about the code that it made: `VK_KHR_pipeline_executable_properties`.

use anyhow::{Result, ensure};
use ash::vk;

use super::device::{Device, failed, text};
use crate::protocol::{Executable, Statistic, Value, Want};

/// The pipeline's executables, but for those that hold only `stand_ins`.
pub fn describe(
    device: &Device,
    pipeline: vk::Pipeline,
    stand_ins: vk::ShaderStageFlags,
    want: Want,
) -> Result<Vec<Executable>> {
    let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
    // SAFETY: the pipeline is this device's.
    let all = unsafe { device.executables.get_pipeline_executable_properties(&info) }
        .map_err(failed("vkGetPipelineExecutablePropertiesKHR"))?;
    let mut executables = Vec::new();
    for (index, properties) in (0..).zip(all) {
        if !properties.stages.is_empty() && stand_ins.contains(properties.stages) {
            continue;
        }
        let info =
            vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
        let mut executable = Executable {
            name: text(&properties.name),
            subgroup_size: properties.subgroup_size,
            statistics: statistics(device, &info)?,
            ..Executable::default()
        };
        if want.assembly || want.passes {
            let mut texts = texts(device, &info)?;
            let named =
                texts.iter().rposition(|(name, _)| name.to_lowercase().contains("assembly"));
            let assembly = named.or(texts.len().checked_sub(1)).map(|index| texts.remove(index).1);
            executable.assembly = assembly.filter(|_| want.assembly);
            executable.passes = if want.passes { texts } else { Vec::new() };
        }
        executables.push(executable);
    }
    ensure!(!executables.is_empty(), "the driver reports no executable");
    Ok(executables)
}

fn statistics(device: &Device, info: &vk::PipelineExecutableInfoKHR) -> Result<Vec<Statistic>> {
    use vk::PipelineExecutableStatisticFormatKHR as Format;
    // SAFETY: the pipeline was created to capture statistics.
    let given = unsafe { device.executables.get_pipeline_executable_statistics(info) }
        .map_err(failed("vkGetPipelineExecutableStatisticsKHR"))?;
    let convert = |statistic: vk::PipelineExecutableStatisticKHR| {
        // SAFETY: the format says which member of the union was written.
        let value = unsafe {
            match statistic.format {
                Format::BOOL32 => Value::Bool(statistic.value.b32 != 0),
                Format::INT64 => Value::Signed(statistic.value.i64),
                Format::FLOAT64 => Value::Float(statistic.value.f64),
                _ => Value::Unsigned(statistic.value.u64),
            }
        };
        // Vulkan does not say which way is better; the reports know the drivers' names.
        Statistic { name: text(&statistic.name).into(), value, more_is_better: false }
    };
    Ok(given.into_iter().map(convert).collect())
}

/// The internal representations that are text, with their names, from first to last.
fn texts(device: &Device, info: &vk::PipelineExecutableInfoKHR) -> Result<Vec<(String, String)>> {
    let failed = failed("vkGetPipelineExecutableInternalRepresentationsKHR");
    // SAFETY: the pipeline was created to capture them. Without buffers, this gives their sizes.
    let mut all =
        unsafe { device.executables.get_pipeline_executable_internal_representations(info) }
            .map_err(&failed)?;
    let mut buffers: Vec<Vec<u8>> = all.iter().map(|one| vec![0; one.data_size]).collect();
    for (one, buffer) in all.iter_mut().zip(&mut buffers) {
        one.p_data = buffer.as_mut_ptr().cast();
    }
    let fill = device.executables.fp().get_pipeline_executable_internal_representations_khr;
    let mut count = all.len() as u32;
    // SAFETY: there are `count` structures, each with a buffer of its stated size.
    unsafe { fill(device.raw.handle(), info, &mut count, all.as_mut_ptr()) }
        .result()
        .map_err(failed)?;
    let texts =
        all.iter().zip(&buffers).filter(|(one, _)| one.is_text != 0).map(|(one, buffer)| {
            (text(&one.name), String::from_utf8_lossy(buffer).trim_end_matches('\0').to_owned())
        });
    Ok(texts.collect())
}

/// Until Mesa 23.1, `vertex + geometry` was `Vertex + Geometry Shader`.
pub fn current_radv_name(name: &str) -> String {
    match name.strip_suffix(" Shader").or(name.strip_suffix(" Shaders")) {
        Some("GS Copy") => "geometry copy".into(),
        Some(stages) => stages.to_ascii_lowercase(),
        None => name.into(),
    }
}
