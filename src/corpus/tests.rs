use super::*;

#[test]
fn reads_every_pipeline_of_the_real_archives() {
    let Some(pipelines) = testing::fossils() else { return };
    assert_eq!(pipelines.len(), 211);
    assert_eq!(pipelines.iter().flat_map(|(_, pipeline)| executable_names(pipeline)).count(), 418);
}

#[test]
fn glsl_becomes_a_pipeline() {
    let pipeline = testing::glsl(&[(
        "frag",
        "#version 450\nlayout(location=0) out vec4 c; void main() { c = vec4(1); }",
    )]);
    assert_eq!(pipeline.graphics.unwrap().color_attachments.len(), 1);
}
