//! Just enough Vulkan to run one dispatch or one triangle on lavapipe.
//!
//! Every call is given the device's own handles, and structures that outlive it. Nothing is
//! destroyed: it ends with the test program.

use ash::vk;

use crate::pipeline::{DescriptorKind, GraphicsState, Pipeline, vulkan};
use crate::verify::launch::{Draw, Writes};
use crate::verify::world::{PUSH_CONSTANTS, World};

/// The size of every buffer.
pub const BUFFER_BYTES: u32 = 64 << 10;
/// The attachments' width and height. The viewport is twice as high.
pub const SIDE: u32 = 8;
/// What every channel of an attachment holds before the draw.
pub const CLEARED: u32 = 0x7654_3210;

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
    /// Each with its address in the world.
    buffers: Vec<(u64, Mapped)>,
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
        words.iter_mut().zip((address..).step_by(4)).for_each(|(word, at)| *word = world.word(at));
        unsafe {
            let buffer = self.device.create_buffer(&info, None).unwrap();
            self.device.bind_buffer_memory(buffer, memory, 0).unwrap();
            (buffer, words)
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
        let kinds = [vk::DescriptorType::UNIFORM_BUFFER, vk::DescriptorType::STORAGE_BUFFER];
        let kind = |kind| kinds[usize::from(kind == DescriptorKind::StorageBuffer)];
        let bindings = resources().map(|resource| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(resource.binding)
                .descriptor_type(kind(resource.kind))
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::ALL)
        });
        let bindings: Vec<_> = bindings.collect();
        let sizes = kinds.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 32 });
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let layout = [device.create_descriptor_set_layout(&info, None).unwrap()];
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let pool = device.create_descriptor_pool(&info, None).unwrap();
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool);
            let set = device.allocate_descriptor_sets(&info.set_layouts(&layout)).unwrap()[0];
            for resource in resources() {
                let address = world.buffer(resource.element(0)).address;
                let (buffer, words) = self.buffer(world, address);
                buffers.push((address, words));
                let whole = [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
                let write = vk::WriteDescriptorSet::default()
                    .dst_set(set)
                    .dst_binding(resource.binding)
                    .descriptor_type(kind(resource.kind))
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
        let (device, aspect_mask) = (&self.device, vk::ImageAspectFlags::COLOR);
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(vk::Extent3D { width: SIDE, height: SIDE, depth: 1 })
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .tiling(vk::ImageTiling::LINEAR)
            .usage(vk::ImageUsageFlags::COLOR_ATTACHMENT);
        let whole = vk::ImageSubresourceRange::default().aspect_mask(aspect_mask);
        unsafe {
            let image = device.create_image(&info, None).unwrap();
            let (memory, words) = self.allocate(device.get_image_memory_requirements(image).size);
            device.bind_image_memory(image, memory, 0).unwrap();
            words.fill(CLEARED);
            let info = vk::ImageViewCreateInfo::default()
                .image(image)
                .view_type(vk::ImageViewType::TYPE_2D)
                .format(format)
                .subresource_range(whole.level_count(1).layer_count(1));
            let level = vk::ImageSubresource::default().aspect_mask(aspect_mask);
            let pitch = device.get_image_subresource_layout(image, level).row_pitch;
            (device.create_image_view(&info, None).unwrap(), words, pitch as usize / 4)
        }
    }

    fn graphics(
        &self,
        pipeline: &Pipeline,
        state: &GraphicsState,
        formats: &[vk::Format],
        layout: vk::PipelineLayout,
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
        let side = SIDE as f32;
        let viewport = [vk::Viewport::default().width(side).height(2.0 * side).max_depth(1.0)];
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
        let (commands, made) =
            (recording.commands, self.graphics(pipeline, state, &formats, recording.layout));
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
