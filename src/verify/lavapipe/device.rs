//! Just enough Vulkan to run one dispatch or one triangle on lavapipe.
//!
//! Every call is given the device's own handles, and structures that outlive it. Nothing is
//! destroyed: it ends with the test program.

use ash::vk;

use crate::pipeline::{DescriptorKind, GraphicsState, Pipeline, vulkan};
use crate::verify::launch::{Draw, Writes};
use crate::verify::texture::{Image, Shape};
use crate::verify::world::{PUSH_CONSTANTS, World};

/// The size of every buffer.
pub const BUFFER_BYTES: u32 = 64 << 10;
/// The attachments' width and height. The viewport is twice as high.
pub const SIDE: u32 = 8;
/// What every channel of an attachment holds before the draw.
pub const CLEARED: u32 = 0x7654_3210;

const KINDS: [(DescriptorKind, vk::DescriptorType); 4] = [
    (DescriptorKind::UniformBuffer, vk::DescriptorType::UNIFORM_BUFFER),
    (DescriptorKind::StorageBuffer, vk::DescriptorType::STORAGE_BUFFER),
    (DescriptorKind::SampledImage, vk::DescriptorType::SAMPLED_IMAGE),
    (DescriptorKind::StorageImage, vk::DescriptorType::STORAGE_IMAGE),
];

pub struct Lavapipe {
    pub subgroup_size: u32,
    device: ash::Device,
    /// Keeps the loader in memory.
    _entry: ash::Entry,
}

/// Memory that the host can see, as words.
type Mapped = &'static mut [u32];

/// A command buffer in which the world's buffers and push constants are bound.
struct Recording {
    commands: vk::CommandBuffer,
    layout: vk::PipelineLayout,
    /// Buffers and rows of images, each with its address in the world.
    buffers: Vec<(u64, Mapped)>,
}

fn fill(words: &mut [u32], world: &World, address: u64) {
    words.iter_mut().zip((address..).step_by(4)).for_each(|(word, at)| *word = world.word(at));
}

impl Lavapipe {
    pub fn open() -> Self {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let missing =
            "lavapipe is missing: install the packages libvulkan1 and mesa-vulkan-drivers";
        unsafe {
            let entry = ash::Entry::load().expect(missing);
            let instance = entry.create_instance(&info, None).expect(missing);
            let devices = instance.enumerate_physical_devices().expect(missing);
            let lavapipe = devices.into_iter().find_map(|physical| {
                let mut core = vk::PhysicalDeviceVulkan11Properties::default();
                let mut driver = vk::PhysicalDeviceDriverProperties::default();
                let all = vk::PhysicalDeviceProperties2::default();
                let mut all = all.push_next(&mut core).push_next(&mut driver);
                instance.get_physical_device_properties2(physical, &mut all);
                (driver.driver_id == vk::DriverId::MESA_LLVMPIPE)
                    .then_some((physical, core.subgroup_size))
            });
            let (physical, subgroup_size) = lavapipe.expect(missing);
            let mut one = vk::PhysicalDeviceVulkan11Features::default();
            let mut two = vk::PhysicalDeviceVulkan12Features::default();
            let mut three = vk::PhysicalDeviceVulkan13Features::default();
            let features = vk::PhysicalDeviceFeatures2::default().push_next(&mut one);
            let mut features = features.push_next(&mut two).push_next(&mut three);
            instance.get_physical_device_features2(physical, &mut features);
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            let device = instance.create_device(physical, &info.push_next(&mut features), None);
            Self { subgroup_size, device: device.unwrap(), _entry: entry }
        }
    }

    /// Lavapipe has one type of memory, which is coherent.
    fn allocate(&self, bytes: u64) -> (vk::DeviceMemory, Mapped) {
        let info = vk::MemoryAllocateInfo::default().allocation_size(bytes);
        unsafe {
            let memory = self.device.allocate_memory(&info, None).unwrap();
            let start = self.device.map_memory(memory, 0, bytes, Default::default()).unwrap();
            (memory, std::slice::from_raw_parts_mut(start.cast(), bytes as usize / 4))
        }
    }

    /// A copy of the world from an address on.
    fn buffer(&self, world: &World, address: u64) -> (vk::Buffer, Mapped) {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::UNIFORM_BUFFER | Usage::STORAGE_BUFFER | Usage::VERTEX_BUFFER;
        let info = vk::BufferCreateInfo::default().size(BUFFER_BYTES.into()).usage(usage);
        let (memory, words) = self.allocate(BUFFER_BYTES.into());
        fill(words, world, address);
        unsafe {
            let buffer = self.device.create_buffer(&info, None).unwrap();
            self.device.bind_buffer_memory(buffer, memory, 0).unwrap();
            (buffer, words)
        }
    }

    /// A copy of one of the world's images, whose rows are added to `rows`.
    fn image(
        &self,
        world: &World,
        image: &Image,
        rows: &mut Vec<(u64, Mapped)>,
    ) -> vk::DescriptorImageInfo {
        use vk::{ImageType as Type, ImageUsageFlags as Usage, ImageViewType as View};
        let (kind, views, faces) = match image.declared.shape {
            Shape::D1 => (Type::TYPE_1D, [View::TYPE_1D, View::TYPE_1D_ARRAY], 1),
            Shape::D3 => (Type::TYPE_3D, [View::TYPE_3D; 2], 1),
            Shape::Cube => (Type::TYPE_2D, [View::CUBE, View::CUBE_ARRAY], 6),
            _ => (Type::TYPE_2D, [View::TYPE_2D, View::TYPE_2D_ARRAY], 1),
        };
        let formats = [vk::Format::R32G32B32A32_SFLOAT, vk::Format::R32G32B32A32_UINT];
        let ([width, height, depth], layers) = (image.extent, faces * image.layers);
        let mut info = vk::ImageCreateInfo::default()
            .image_type(kind)
            .format(formats[usize::from(image.declared.integer)])
            .extent(vk::Extent3D { width, height, depth })
            .mip_levels(image.levels)
            .array_layers(layers)
            .usage(Usage::SAMPLED | Usage::STORAGE);
        if faces == 6 {
            info.flags = vk::ImageCreateFlags::CUBE_COMPATIBLE;
        }
        let (made, image_view, words) =
            self.linear_image(info, views[usize::from(image.declared.arrayed)]);
        let words = words.as_mut_ptr();
        for (mip_level, array_layer) in
            (0..image.levels).flat_map(|level| (0..layers).map(move |layer| (level, layer)))
        {
            let part = vk::ImageSubresource {
                aspect_mask: vk::ImageAspectFlags::COLOR,
                mip_level,
                array_layer,
            };
            let layout = unsafe { self.device.get_image_subresource_layout(made, part) };
            let [width, height, depth] = image.extent.map(|size| (size >> mip_level).max(1));
            for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
                let start = layout.offset
                    + u64::from(y) * layout.row_pitch
                    + u64::from(z) * layout.depth_pitch;
                let row = unsafe {
                    std::slice::from_raw_parts_mut(
                        words.add(start as usize / 4),
                        4 * width as usize,
                    )
                };
                let address = image.texel([0, y, z + array_layer], mip_level);
                fill(row, world, address);
                rows.push((address, row));
            }
        }
        vk::DescriptorImageInfo::default()
            .image_view(image_view)
            .image_layout(vk::ImageLayout::GENERAL)
    }

    /// An image, a view of all of it, and its memory.
    fn linear_image(
        &self,
        info: vk::ImageCreateInfo,
        view_type: vk::ImageViewType,
    ) -> (vk::Image, vk::ImageView, Mapped) {
        let (device, info) = (
            &self.device,
            info.samples(vk::SampleCountFlags::TYPE_1).tiling(vk::ImageTiling::LINEAR),
        );
        let whole = vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .level_count(info.mip_levels)
            .layer_count(info.array_layers);
        unsafe {
            let image = device.create_image(&info, None).unwrap();
            let (memory, words) = self.allocate(device.get_image_memory_requirements(image).size);
            device.bind_image_memory(image, memory, 0).unwrap();
            let view = vk::ImageViewCreateInfo::default()
                .image(image)
                .view_type(view_type)
                .format(info.format)
                .subresource_range(whole);
            (image, device.create_image_view(&view, None).unwrap(), words)
        }
    }

    /// A descriptor set's layout, and the set with its buffers, which are added to `buffers`.
    fn set(
        &self,
        world: &World,
        number: u32,
        buffers: &mut Vec<(u64, Mapped)>,
    ) -> (vk::DescriptorSetLayout, vk::DescriptorSet) {
        let device = &self.device;
        let resources = || world.resources.iter().filter(|resource| resource.set == number);
        let kind = |kind| KINDS.iter().find(|&&(ours, _)| ours == kind).unwrap().1;
        let bindings = resources().map(|resource| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(resource.binding)
                .descriptor_type(kind(resource.kind))
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::ALL)
        });
        let bindings: Vec<_> = bindings.collect();
        let sizes = KINDS.map(|(_, ty)| vk::DescriptorPoolSize { ty, descriptor_count: 32 });
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let layout = [device.create_descriptor_set_layout(&info, None).unwrap()];
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let pool = device.create_descriptor_pool(&info, None).unwrap();
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool);
            let set = device.allocate_descriptor_sets(&info.set_layouts(&layout)).unwrap()[0];
            for resource in resources() {
                let (mut whole, mut view) =
                    ([vk::DescriptorBufferInfo::default()], [Default::default()]);
                if let DescriptorKind::SampledImage | DescriptorKind::StorageImage = resource.kind {
                    view = [self.image(world, &world.image(resource.element(0)), buffers)];
                } else {
                    let address = world.buffer(resource.element(0)).address;
                    let (buffer, words) = self.buffer(world, address);
                    buffers.push((address, words));
                    whole = [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
                }
                let write = vk::WriteDescriptorSet::default()
                    .dst_set(set)
                    .dst_binding(resource.binding)
                    .descriptor_type(kind(resource.kind))
                    .image_info(&view)
                    .buffer_info(&whole);
                device.update_descriptor_sets(&[write], &[]);
            }
            (layout[0], set)
        }
    }

    fn begin(&self, pipeline: &Pipeline, world: &World, point: vk::PipelineBindPoint) -> Recording {
        let (device, mut buffers) = (&self.device, Vec::new());
        let (layouts, sets): (Vec<_>, Vec<_>) = (0..pipeline.layout.sets.len().max(1) as u32)
            .map(|number| self.set(world, number, &mut buffers))
            .unzip();
        let stage_flags = vk::ShaderStageFlags::ALL;
        let range = [vk::PushConstantRange { stage_flags, offset: 0, size: 128 }];
        let constants = (0..32).flat_map(|n| world.word(PUSH_CONSTANTS + 4 * n).to_le_bytes());
        unsafe {
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts);
            let layout = device.create_pipeline_layout(&info.push_constant_ranges(&range), None);
            let (layout, pool) = (layout.unwrap(), Default::default());
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(device.create_command_pool(&pool, None).unwrap())
                .command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info).unwrap()[0];
            device.begin_command_buffer(commands, &Default::default()).unwrap();
            device.cmd_bind_descriptor_sets(commands, point, layout, 0, &sets, &[]);
            let constants: Vec<u8> = constants.collect();
            device.cmd_push_constants(commands, layout, stage_flags, 0, &constants);
            Recording { commands, layout, buffers }
        }
    }

    /// Runs the commands, and returns the words that they changed.
    fn finish(&self, recording: Recording, world: &World) -> Writes {
        let commands = [recording.commands];
        unsafe {
            let queue = self.device.get_device_queue(0, 0);
            self.device.end_command_buffer(recording.commands).unwrap();
            let submit = vk::SubmitInfo::default().command_buffers(&commands);
            self.device.queue_submit(queue, &[submit], vk::Fence::null()).unwrap();
            self.device.queue_wait_idle(queue).unwrap();
        }
        let mut writes = Writes::default();
        for (address, words) in recording.buffers {
            for (&word, at) in words.iter().zip((address..).step_by(4)) {
                if word != world.word(at) {
                    writes.store(world, at, 4, Some(word));
                }
            }
        }
        writes
    }

    fn stages(&self, pipeline: &Pipeline) -> Vec<vk::PipelineShaderStageCreateInfo<'static>> {
        let stages = pipeline.stages.iter().map(|stage| {
            let entries = (0..).zip(&stage.specialization).map(|(index, constant)| {
                let (constant_id, size) = (constant.id, constant.bytes.into());
                vk::SpecializationMapEntry { constant_id, offset: 8 * index, size }
            });
            let values = stage.specialization.iter().flat_map(|it| it.value.to_le_bytes());
            let constants = vk::SpecializationInfo::default()
                .map_entries(Vec::leak(entries.collect()))
                .data(Vec::leak(values.collect()));
            let info = vk::ShaderModuleCreateInfo::default().code(&stage.spirv);
            vk::PipelineShaderStageCreateInfo::default()
                .stage(vulkan::STAGES.iter().find(|(kind, _)| *kind == stage.kind).unwrap().1)
                .module(unsafe { self.device.create_shader_module(&info, None) }.unwrap())
                .name(c"main")
                .specialization_info(Box::leak(Box::new(constants)))
        });
        stages.collect()
    }

    /// Runs one workgroup in each world.
    pub fn dispatch(&self, pipeline: &Pipeline, worlds: &[&World]) -> Vec<Writes> {
        let (device, point, mut made) = (&self.device, vk::PipelineBindPoint::COMPUTE, None);
        let run = |&world: &&World| unsafe {
            let recording = self.begin(pipeline, world, point);
            let made = *made.get_or_insert_with(|| {
                let info = vk::ComputePipelineCreateInfo::default().layout(recording.layout);
                let info = info.stage(self.stages(pipeline)[0]);
                device.create_compute_pipelines(Default::default(), &[info], None).unwrap()[0]
            });
            device.cmd_bind_pipeline(recording.commands, point, made);
            device.cmd_dispatch(recording.commands, 1, 1, 1);
            self.finish(recording, world)
        };
        worlds.iter().map(run).collect()
    }

    /// An image of four words to a texel, its memory, and the words in a row of it.
    fn attachment(&self, format: vk::Format) -> (vk::ImageView, Mapped, usize) {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(vk::Extent3D { width: SIDE, height: SIDE, depth: 1 })
            .mip_levels(1)
            .array_layers(1)
            .usage(vk::ImageUsageFlags::COLOR_ATTACHMENT);
        let (image, view, words) = self.linear_image(info, vk::ImageViewType::TYPE_2D);
        words.fill(CLEARED);
        let level = vk::ImageSubresource::default().aspect_mask(vk::ImageAspectFlags::COLOR);
        let pitch = unsafe { self.device.get_image_subresource_layout(image, level) }.row_pitch;
        (view, words, pitch as usize / 4)
    }

    fn graphics(
        &self,
        pipeline: &Pipeline,
        state: &GraphicsState,
        formats: &[vk::Format],
        layout: vk::PipelineLayout,
        viewport_width: u32,
    ) -> vk::Pipeline {
        let bindings = state.vertex_bindings.iter().map(|it| vk::VertexInputBindingDescription {
            binding: it.binding,
            stride: it.stride,
            input_rate: vk::VertexInputRate::from_raw(it.instance_divisor.is_some().into()),
        });
        let attributes =
            state.vertex_attributes.iter().map(|it| vk::VertexInputAttributeDescription {
                location: it.location,
                binding: it.binding,
                format: vk::Format::from_raw(it.format.0 as i32),
                offset: it.offset,
            });
        let (bindings, attributes): (Vec<_>, Vec<_>) = (bindings.collect(), attributes.collect());
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&bindings)
            .vertex_attribute_descriptions(&attributes);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
        let [width, height] = [viewport_width, 2 * SIDE].map(|pixels| pixels as f32);
        let viewport = [vk::Viewport::default().width(width).height(height).max_depth(1.0)];
        let scissor = [vk::Extent2D { width: SIDE, height: SIDE }.into()];
        let viewport =
            vk::PipelineViewportStateCreateInfo::default().viewports(&viewport).scissors(&scissor);
        let rasterization = vk::PipelineRasterizationStateCreateInfo::default()
            .front_face(vk::FrontFace::CLOCKWISE)
            .line_width(1.0);
        let multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let blend = vk::PipelineColorBlendAttachmentState::default();
        let blend = vec![blend.color_write_mask(vk::ColorComponentFlags::RGBA); formats.len()];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blend);
        let mut rendering =
            vk::PipelineRenderingCreateInfo::default().color_attachment_formats(formats);
        let stages = self.stages(pipeline);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&rasterization)
            .multisample_state(&multisample)
            .color_blend_state(&blend)
            .layout(layout)
            .push_next(&mut rendering);
        unsafe { self.device.create_graphics_pipelines(Default::default(), &[info], None) }.unwrap()
            [0]
    }

    /// Draws one triangle into an attachment of words and one of floats, and returns their rows.
    pub fn draw(
        &self,
        pipeline: &Pipeline,
        world: &World,
        draw: &Draw,
        viewport_width: u32,
    ) -> (Writes, [Vec<&'static [u32]>; 2]) {
        let (device, point) = (&self.device, vk::PipelineBindPoint::GRAPHICS);
        let state = pipeline.graphics.as_ref().unwrap();
        let formats = [vk::Format::R32G32B32A32_UINT, vk::Format::R32G32B32A32_SFLOAT];
        let images = formats.map(|format| self.attachment(format));
        let attachments = images.each_ref().map(|&(view, ..)| {
            let attachment = vk::RenderingAttachmentInfo::default().image_view(view);
            attachment.image_layout(vk::ImageLayout::GENERAL)
        });
        let rendering = vk::RenderingInfo::default()
            .render_area(vk::Extent2D { width: SIDE, height: SIDE }.into())
            .layer_count(1)
            .color_attachments(&attachments);
        let recording = self.begin(pipeline, world, point);
        let (commands, made) = (
            recording.commands,
            self.graphics(pipeline, state, &formats, recording.layout, viewport_width),
        );
        unsafe {
            device.cmd_begin_rendering(commands, &rendering);
            device.cmd_bind_pipeline(commands, point, made);
            for binding in state.vertex_bindings.iter().map(|it| it.binding) {
                let (buffer, _) = self.buffer(world, world.vertex_buffer(binding).address);
                device.cmd_bind_vertex_buffers(commands, binding, &[buffer], &[0]);
            }
            device.cmd_draw(commands, 3, 1, draw.base_vertex, draw.base_instance);
            device.cmd_end_rendering(commands);
        }
        let writes = self.finish(recording, world);
        (writes, images.map(|(_, words, pitch)| <[u32]>::chunks(words, pitch).collect()))
    }
}
