//! Loads a driver, and opens devices with every feature that a shader could need.

use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ash::{amd, ext, khr, vk};
use spirv::Capability;

use super::{Unsupported, environment};
use crate::pipeline::Pipeline;
use crate::pipeline::reflect::Module;

/// Drivers tend to crash on a capability that they lack. These are the ones that they often do.
const NEEDS: &[(Capability, &CStr)] = &[
    (Capability::MeshShadingEXT, ext::mesh_shader::NAME),
    (Capability::MeshShadingNV, ash::nv::mesh_shader::NAME),
    (Capability::RayTracingKHR, khr::ray_tracing_pipeline::NAME),
    (Capability::RayTracingNV, ash::nv::ray_tracing::NAME),
    (Capability::RayQueryKHR, khr::ray_query::NAME),
    (Capability::RayTracingPositionFetchKHR, khr::ray_tracing_position_fetch::NAME),
    (Capability::CooperativeMatrixKHR, khr::cooperative_matrix::NAME),
    (Capability::CooperativeMatrixNV, ash::nv::cooperative_matrix::NAME),
    (Capability::CooperativeMatrixTensorAddressingNV, c"VK_NV_cooperative_matrix2"),
    (Capability::BFloat16TypeKHR, c"VK_KHR_shader_bfloat16"),
    (Capability::Float8EXT, c"VK_EXT_shader_float8"),
    (Capability::FragmentBarycentricKHR, khr::fragment_shader_barycentric::NAME),
    (Capability::FragmentShaderPixelInterlockEXT, ext::fragment_shader_interlock::NAME),
    (Capability::FragmentShaderSampleInterlockEXT, ext::fragment_shader_interlock::NAME),
    (Capability::GroupNonUniformRotateKHR, khr::shader_subgroup_rotate::NAME),
    (Capability::QuadControlKHR, khr::shader_quad_control::NAME),
    (Capability::FloatControls2, khr::shader_float_controls2::NAME),
    (Capability::ExpectAssumeKHR, khr::shader_expect_assume::NAME),
];

pub struct Driver {
    /// With its version.
    pub name: String,
    pub device_name: String,
    pub is_radv: bool,
    /// The file that was really loaded.
    pub library: String,
    version: u32,
    extensions: Vec<CString>,
    physical: vk::PhysicalDevice,
    instance: ash::Instance,
    /// Keeps the loader in memory.
    _entry: ash::Entry,
}

/// A device lives as long as the worker, and ends with its process.
pub struct Device {
    pub raw: ash::Device,
    pub executables: khr::pipeline_executable_properties::Device,
    pub ray_tracing: khr::ray_tracing_pipeline::Device,
}

/// A Vulkan error, with the call that gave it.
pub fn failed(call: &'static str) -> impl Fn(vk::Result) -> anyhow::Error {
    move |result| anyhow!("{call} failed with VkResult {}: {result}", result.as_raw())
}

pub fn text(characters: &[c_char]) -> String {
    let bytes: Vec<u8> = characters.iter().map(|&c| c as u8).take_while(|&c| c != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Loads a driver's library ahead of the loader, which would not say why it fails, and finds its file.
fn load(library: &Path) -> Result<String> {
    let name = CString::new(library.as_os_str().as_bytes())?;
    // SAFETY: the strings end in NUL, and each result is checked before it is used.
    unsafe {
        let handle = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY);
        if handle.is_null() {
            bail!("cannot load the driver: {}", CStr::from_ptr(libc::dlerror()).to_string_lossy());
        }
        let symbol = libc::dlsym(handle, c"vk_icdGetInstanceProcAddr".as_ptr());
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_driver = !symbol.is_null() && libc::dladdr(symbol, &mut found) != 0;
        ensure!(is_driver, "{} is not a Vulkan driver", library.display());
        Ok(CStr::from_ptr(found.dli_fname).to_string_lossy().into_owned())
    }
}

impl Driver {
    pub fn open(manifest: &Path, library: &Path) -> Result<Self> {
        let library = load(library)?;
        let application = vk::ApplicationInfo::default()
            .application_name(c"shaderdiff")
            .api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: each call gets handles that the calls before it made, and structures that outlive it.
        unsafe {
            let entry = ash::Entry::load().context("cannot load Vulkan (package libvulkan1)")?;
            let instance =
                entry.create_instance(&info, None).map_err(failed("vkCreateInstance"))?;
            let devices = instance.enumerate_physical_devices().unwrap_or_default();
            let Some(&physical) = devices.first() else {
                let hint =
                    if library.contains("radeon") { environment::hint() } else { String::new() };
                bail!("the driver of {} found no device. {hint}", manifest.display());
            };
            let properties = instance.get_physical_device_properties(physical);
            let device_name = text(&properties.device_name);
            let version = properties.api_version;
            ensure!(version >= vk::API_VERSION_1_1, "{device_name} lacks Vulkan 1.1");
            let mut about = vk::PhysicalDeviceDriverProperties::default();
            let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut about);
            instance.get_physical_device_properties2(physical, &mut chain);
            let extensions = (instance.enumerate_device_extension_properties(physical))
                .map_err(failed("vkEnumerateDeviceExtensionProperties"))?
                .iter()
                .filter_map(|extension| Some(extension.extension_name_as_c_str().ok()?.into()))
                .collect();
            let driver = Self {
                name: format!("{} {}", text(&about.driver_name), text(&about.driver_info)),
                device_name,
                is_radv: about.driver_id == vk::DriverId::MESA_RADV,
                library,
                version,
                extensions,
                physical,
                instance,
                _entry: entry,
            };
            ensure!(
                driver.has(khr::pipeline_executable_properties::NAME),
                "{} reports no statistics: it lacks VK_KHR_pipeline_executable_properties",
                driver.device_name
            );
            Ok(driver)
        }
    }

    fn has(&self, extension: &CStr) -> bool {
        self.extensions.iter().any(|known| known.as_c_str() == extension)
    }

    pub fn check_support(&self, pipeline: &Pipeline) -> Result<()> {
        for stage in &pipeline.stages {
            let module = Module::parse(&stage.spirv)?;
            for &(capability, extension) in NEEDS {
                if module.has_capability(capability) && !self.has(extension) {
                    bail!(Unsupported(extension.to_string_lossy().into_owned()));
                }
            }
        }
        Ok(())
    }

    pub fn open_device(&self, robust_buffer_access: bool) -> Result<Device> {
        let mut names = Vec::new();
        let mut enable = |name: &'static CStr| {
            let present = self.has(name);
            names.extend(present.then_some(name.as_ptr()));
            present
        };
        let mut features = vk::PhysicalDeviceFeatures2::default();
        // Puts each structure whose condition holds in the chain, for the driver to fill in.
        macro_rules! chain {
            ($($condition:expr => $structure:ident,)*) => {$(
                let mut structure = vk::$structure::default();
                if $condition {
                    features = features.push_next(&mut structure);
                }
            )*};
        }
        chain! {
            self.version >= vk::API_VERSION_1_2 => PhysicalDeviceVulkan11Features,
            self.version >= vk::API_VERSION_1_2 => PhysicalDeviceVulkan12Features,
            enable(khr::pipeline_executable_properties::NAME)
                => PhysicalDevicePipelineExecutablePropertiesFeaturesKHR,
            enable(khr::acceleration_structure::NAME) => PhysicalDeviceAccelerationStructureFeaturesKHR,
            enable(khr::ray_tracing_pipeline::NAME) => PhysicalDeviceRayTracingPipelineFeaturesKHR,
            enable(khr::ray_query::NAME) => PhysicalDeviceRayQueryFeaturesKHR,
            enable(khr::cooperative_matrix::NAME) => PhysicalDeviceCooperativeMatrixFeaturesKHR,
            enable(khr::fragment_shader_barycentric::NAME)
                => PhysicalDeviceFragmentShaderBarycentricFeaturesKHR,
            enable(khr::shader_clock::NAME) => PhysicalDeviceShaderClockFeaturesKHR,
            enable(khr::workgroup_memory_explicit_layout::NAME)
                => PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR,
            enable(ext::mesh_shader::NAME) => PhysicalDeviceMeshShaderFeaturesEXT,
            enable(ext::fragment_shader_interlock::NAME)
                => PhysicalDeviceFragmentShaderInterlockFeaturesEXT,
            enable(ext::shader_atomic_float::NAME) => PhysicalDeviceShaderAtomicFloatFeaturesEXT,
            enable(ext::shader_atomic_float2::NAME) => PhysicalDeviceShaderAtomicFloat2FeaturesEXT,
            enable(ext::shader_image_atomic_int64::NAME)
                => PhysicalDeviceShaderImageAtomicInt64FeaturesEXT,
            enable(ext::transform_feedback::NAME) => PhysicalDeviceTransformFeedbackFeaturesEXT,
            enable(ext::vertex_attribute_divisor::NAME)
                => PhysicalDeviceVertexAttributeDivisorFeaturesKHR,
        }
        let without_features = [
            khr::deferred_host_operations::NAME,
            khr::shader_non_semantic_info::NAME,
            ext::shader_stencil_export::NAME,
            ext::shader_subgroup_ballot::NAME,
            ext::shader_subgroup_vote::NAME,
            amd::gcn_shader::NAME,
            amd::shader_ballot::NAME,
            amd::shader_trinary_minmax::NAME,
        ];
        without_features.into_iter().for_each(|name| _ = enable(name));

        // Robustness changes code, so of Vulkan 1.3 ask for all but `robustImageAccess`.
        let mut core_1_3 = vk::PhysicalDeviceVulkan13Features::default();
        let priorities = [1.0];
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&priorities)];
        let (instance, physical) = (&self.instance, self.physical);
        // SAFETY: the handles are this driver's, and every structure outlives the calls.
        let raw = unsafe {
            instance.get_physical_device_features2(physical, &mut features);
            features.features.robust_buffer_access = robust_buffer_access.into();
            if self.version >= vk::API_VERSION_1_3 {
                let mut query = vk::PhysicalDeviceFeatures2::default().push_next(&mut core_1_3);
                instance.get_physical_device_features2(physical, &mut query);
                core_1_3.robust_image_access = vk::FALSE;
                features = features.push_next(&mut core_1_3);
            }
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&names)
                .push_next(&mut features);
            instance.create_device(physical, &info, None).map_err(failed("vkCreateDevice"))?
        };
        Ok(Device {
            executables: khr::pipeline_executable_properties::Device::new(instance, &raw),
            ray_tracing: khr::ray_tracing_pipeline::Device::new(instance, &raw),
            raw,
        })
    }
}
