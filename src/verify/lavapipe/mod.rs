//! Holds the interpreter to lavapipe, Mesa's Vulkan driver for the CPU, on the same inputs.

mod device;

use spirv::BuiltIn;

use self::device::{BUFFER_BYTES, CLEARED, Lavapipe, SIDE};
use super::choices::{Choices, Temper};
use super::evidence::{Actual, Evidence, Name};
use super::interpreter::cell::{Cell, Trust};
use super::interpreter::program::{Meaning, Scalar};
use super::interpreter::{Environment, Values};
use super::launch::{Dispatch, Draw, Fragment};
use super::random::Random;
use super::shaders::Shaders;
use super::stages::{compute, fragment, stores, vertex};
use super::verdict::Verdict;
use super::world::Resource;
use crate::corpus::testing;
use crate::pipeline::{Binding, DescriptorKind, Pipeline, StageKind};

const WORK_LIMIT: u64 = 4_000_000;
/// Wider images take too long to copy.
const LARGEST_SIDE: u32 = 255;
const TEMPERS: [Temper; 4] = [Temper::Mild, Temper::Signed, Temper::Round, Temper::Bold];

/// A driver cannot filter as the synthetic textures do, and it holds texels to an image's bounds.
fn has_only_buffers(pipeline: &Pipeline) -> bool {
    use DescriptorKind::{StorageBuffer, UniformBuffer};
    let is_buffer =
        |it: &Binding| it.count == 1 && matches!(it.kind, UniformBuffer | StorageBuffer);
    pipeline.layout.sets.iter().flatten().all(is_buffer)
}

fn environment<'a>(shaders: &Shaders, choices: &'a Choices) -> Environment<'a> {
    let mut world = shaders.world(choices.seed);
    world.resources.iter_mut().for_each(|resource| resource.size = Some(BUFFER_BYTES));
    Environment::new(world, choices, WORK_LIMIT)
}

/// `driven` is what the driver gets in the pipeline's place.
fn dispatch(lavapipe: &Lavapipe, pipeline: &Pipeline, driven: &Pipeline) -> Verdict {
    let (shaders, random) = (Shaders::new(pipeline), &mut Random::new(0));
    let program = shaders.get(StageKind::Compute).unwrap();
    let dispatch = Dispatch { workgroup_id: [0; 3], workgroup_count: [1; 3] };
    let trials = TEMPERS.into_iter().filter_map(|temper| {
        let choices = Choices::new(random, temper);
        let mut environment = environment(&shaders, &choices);
        let world = &environment.world;
        let is_large = |it: &Resource| world.image(it.element(0)).extent[0] > LARGEST_SIDE;
        if !has_only_buffers(pipeline) && world.resources.iter().any(is_large) {
            return None;
        }
        let interpreted = environment.executable(&[program], |it| {
            compute::interpret(it, program, dispatch, lavapipe.subgroup_size)
        });
        // What is undefined may crash a driver.
        let ((), effects) = interpreted.ok().filter(|(_, it)| it.doubt < Trust::Undefined)?;
        Some((environment.world, effects))
    });
    let trials: Vec<_> = trials.collect();
    let worlds: Vec<_> = trials.iter().map(|(world, _)| world).collect();
    let mut evidence = Evidence::new(0);
    for ((world, effects), writes) in trials.iter().zip(lavapipe.dispatch(driven, &worlds)) {
        stores::judge(effects, world, &writes, false, &mut evidence);
        evidence.end_trial();
    }
    evidence.verdict()
}

/// The pixels of the attachments, quad by quad, under the triangle of the vertex stages here.
fn rasterize(vertices: &[Values; 3], width: u32) -> Vec<Fragment> {
    let position = |axis| {
        let meaning = Meaning::BuiltIn(BuiltIn::Position, axis);
        vertices.each_ref().map(|vertex| f32::from_bits(vertex.get(meaning).bits as u32))
    };
    let (z, w) = (position(2), position(3));
    let pixel = |lane: u32| {
        let (quad, quads) = (lane / 4, SIDE / 2);
        let x = (quad % quads * 2 + lane % 2) as f32 + 0.5;
        let y = (quad / quads * 2 + lane / 2 % 2) as f32 + 0.5;
        let linear = [x / width as f32, y / (2 * SIDE) as f32];
        let weights = [(1.0 - linear[0] - linear[1]) / w[0], linear[0] / w[1], linear[1] / w[2]];
        let total: f32 = weights.iter().sum();
        let perspective = [weights[1] / total, weights[2] / total];
        let depth = weights.iter().zip(z).map(|(weight, z)| weight * z).sum();
        Fragment {
            helper: weights[0] < 0.0,
            barycentrics: [perspective, perspective, perspective, linear, linear, linear],
            position: [x, y, depth, 1.0 / total],
            front_facing: true,
            coverage: 1,
            ..Fragment::default()
        }
    };
    (0..SIDE * SIDE).map(pixel).collect()
}

/// `width` is the viewport's. At twice [`SIDE`] the triangle covers every pixel.
fn draw(lavapipe: &Lavapipe, pipeline: &Pipeline, tempers: &[Temper], width: u32) -> Verdict {
    let (shaders, random) = (Shaders::new(pipeline), &mut Random::new(0));
    let program = shaders.get(StageKind::Fragment).unwrap();
    let draw = Draw { base_vertex: 3, base_instance: 2, ..Draw::default() };
    let mut evidence = Evidence::new(0);
    for &temper in tempers {
        let choices = Choices::new(random, temper);
        let mut environment = environment(&shaders, &choices);
        let interpreted = environment.executable(&[program], |it| {
            let vertices = vertex::interpret(it, &shaders, &draw, &[0, 1, 2], 64)?;
            let vertices = vertices.try_into().unwrap();
            let lanes = rasterize(&vertices, width);
            Ok((fragment::shade_triangle(it, program, vertices, &lanes)?, lanes))
        });
        let ((invocations, lanes), effects) = interpreted.unwrap();
        let (writes, attachments) = lavapipe.draw(pipeline, &environment.world, &draw, width);
        stores::judge(&effects, &environment.world, &writes, false, &mut evidence);
        for (lane, (invocation, pixel)) in invocations.iter().zip(lanes).enumerate() {
            for port in &program.outputs {
                let Meaning::User { location, component } = port.meaning else { continue };
                let (expected, scalar) = match pixel.helper || invocation.discarded {
                    true => (Cell::exact(CLEARED.into()).doubted(invocation.fate), Scalar::WORD),
                    false => (invocation.outputs.get(port.meaning), port.scalar),
                };
                let [x, y, ..] = pixel.position.map(|axis| axis as usize);
                let word = attachments[location as usize][y][4 * x + component as usize];
                let name = Name(port.meaning.key(), &port.meaning);
                evidence.compare(name, Some(lane), expected, scalar, Actual::Bits(word.into()));
            }
        }
        evidence.end_trial();
    }
    evidence.verdict()
}

/// Nothing may differ, and nine in ten must be conclusive.
fn assert_agreement(verdicts: impl Iterator<Item = (String, Verdict)>) {
    let (agreed, others): (Vec<_>, Vec<_>) = verdicts.partition(|(_, it)| *it == Verdict::Verified);
    println!("{} agree; the others: {others:#?}", agreed.len());
    assert!(others.iter().all(|(_, verdict)| matches!(verdict, Verdict::Inconclusive(_))));
    assert!(agreed.len() > 9 * others.len());
}

fn dispatch_all(pipelines: impl IntoIterator<Item = (String, Pipeline)>) {
    let lavapipe = Lavapipe::open();
    let fit = pipelines.into_iter().filter(|(_, it)| it.graphics.is_none() && has_only_buffers(it));
    assert_agreement(fit.map(|(name, pipeline)| (name, dispatch(&lavapipe, &pipeline, &pipeline))));
}

/// The fragment stages of random pipelines, behind a vertex stage whose triangle is on the screen.
fn draw_random(seeds: &str) {
    let lavapipe = Lavapipe::open();
    let triangle = testing::glsl(&[("vert", include_str!("flat.vert"))]);
    let pipelines = testing::load_all(&[seeds.into()]).into_iter();
    let fit = pipelines.filter(|(_, it)| it.graphics.is_some() && has_only_buffers(it));
    assert_agreement(fit.map(|(name, mut pipeline)| {
        pipeline.stages[0] = triangle.stages[0].clone();
        // In Mesa 22.3, a helper lane at an edge reads wrong values from a storage buffer.
        (name, draw(&lavapipe, &pipeline, &[Temper::Signed], 2 * SIDE))
    }));
}

#[test]
fn built_in_functions_agree() {
    let pipeline = testing::glsl(&[("comp", include_str!("functions.comp"))]);
    assert_eq!(dispatch(&Lavapipe::open(), &pipeline, &pipeline), Verdict::Verified);
}

#[test]
fn texels_and_sizes_of_images_agree() {
    let pipeline = testing::glsl(&[("comp", include_str!("images.comp"))]);
    assert_eq!(dispatch(&Lavapipe::open(), &pipeline, &pipeline), Verdict::Verified);
}

#[test]
fn a_small_difference_is_noticed() {
    let [exact, off] = ["3.0", "3.0001"].map(|factor| {
        let text = format!(
            "#version 450
             layout(binding = 0) buffer Data {{ float x, y; }};
             void main() {{ y = sqrt(x) * {factor}; }}"
        );
        testing::glsl(&[("comp", &text)])
    });
    assert!(matches!(dispatch(&Lavapipe::open(), &exact, &off), Verdict::Wrong(_)));
}

#[test]
fn a_triangle_agrees() {
    use ash::vk::Format;
    let mut pipeline = testing::glsl(&[
        ("vert", include_str!("triangle.vert")),
        ("frag", include_str!("triangle.frag")),
    ]);
    let formats = [
        Format::B8G8R8A8_UNORM,
        Format::A2B10G10R10_SNORM_PACK32,
        Format::R16G16_SFLOAT,
        Format::R8G8B8_SINT,
    ];
    let attributes = &mut pipeline.graphics.as_mut().unwrap().vertex_attributes;
    for (attribute, format) in attributes.iter_mut().zip(formats) {
        attribute.format.0 = format.as_raw() as u32;
    }
    assert_eq!(draw(&Lavapipe::open(), &pipeline, &TEMPERS[..2], SIDE), Verdict::Verified);
}

#[test]
fn random_compute_shaders_agree() {
    dispatch_all(testing::load_all(&["random:0..18".into()]));
}

#[test]
fn random_fragment_shaders_agree() {
    draw_random("random:0..24");
}

#[test]
#[ignore = "slow: see scripts/acceptance.d"]
fn many_shaders_agree() {
    dispatch_all(testing::load_all(&["random:0..300".into()]));
    dispatch_all(testing::builtin().into_iter().step_by(3));
    draw_random("random:0..300");
}
