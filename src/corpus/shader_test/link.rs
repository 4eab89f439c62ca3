//! Gives glslang's modules the links that OpenGL would make.

use std::collections::HashMap;

use anyhow::Result;
use spirv::{Decoration, StorageClass};

use crate::pipeline::Stage;
use crate::pipeline::reflect::{Reflection, edit_decorations};

/// OpenGL matches varyings by name, and numbers each kind of resource on its own.
pub fn as_opengl_does(stages: &mut [Stage]) -> Result<()> {
    let mut bindings = 0..;
    for index in 0..stages.len() {
        let locations = match index {
            0 => HashMap::new(),
            _ => input_locations(&stages[index - 1], &stages[index])?,
        };
        edit_decorations(&mut stages[index].spirv, |id, decoration| match decoration {
            Decoration::Location => locations.get(&id).copied(),
            Decoration::Binding => bindings.next(),
            _ => None,
        });
    }
    Ok(())
}

/// Where each of the consumer's inputs belongs, by id.
fn input_locations(producer: &Stage, consumer: &Stage) -> Result<HashMap<u32, u32>> {
    let (producer, consumer) = (Reflection::of(producer)?, Reflection::of(consumer)?);
    let outputs = producer.varyings(StorageClass::Output)?;
    let inputs = consumer.varyings(StorageClass::Input)?;
    let named = |name: &str| outputs.iter().find(|output| output.name == name);
    // With no name in common, the author has matched them by location.
    if inputs.iter().all(|input| named(&input.name).is_none()) {
        return Ok(HashMap::new());
    }
    let end = |stage: &Reflection, class| -> Result<u32> {
        Ok(stage.slots(class)?.last().map_or(0, |slot| slot.location + 1))
    };
    let mut unused = end(&producer, StorageClass::Output)?;
    let inputs_end = end(&consumer, StorageClass::Input)?;
    let mut locations = HashMap::new();
    for (index, input) in inputs.iter().enumerate() {
        let next = inputs.get(index + 1).map_or(inputs_end, |next| next.location);
        let location = named(&input.name).map(|output| output.location).unwrap_or_else(|| {
            let first = unused;
            unused = unused.saturating_add(next.saturating_sub(input.location));
            first
        });
        locations.insert(input.id, location);
    }
    Ok(locations)
}
