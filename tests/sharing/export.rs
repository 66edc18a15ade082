//! A buffer's memory in another Vulkan device, as a renderer would import it.

use ash::vk;
use emcompute::{Arg, Backend, Buffer, Device, DeviceOptions, ExportedMemory, Kernel, Status};

use crate::DOUBLE;
use crate::common::{Random, assert_refused, assert_same, executors, open};

/// Imports the memory on a device of its own, and copies the buffer's first `len` bytes over the next `len`.
fn copy_in_a_renderer(memory: &ExportedMemory, len: u64) {
    let handle = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
    // SAFETY: each object is used only between its making and the end, when the device is idle.
    unsafe {
        let (entry, application) =
            (ash::Entry::load().unwrap(), vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1));
        let instance =
            entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None).unwrap();
        let is_same_gpu = |&physical: &vk::PhysicalDevice| {
            let mut ids = vk::PhysicalDeviceIDProperties::default();
            instance.get_physical_device_properties2(
                physical,
                &mut vk::PhysicalDeviceProperties2::default().push_next(&mut ids),
            );
            (ids.device_uuid, ids.driver_uuid) == (memory.device_uuid, memory.driver_uuid)
        };
        let physical = instance.enumerate_physical_devices().unwrap().into_iter().find(is_same_gpu).unwrap();
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let extensions = [ash::khr::external_memory_fd::NAME.as_ptr()];
        let wanted = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        let device = instance.create_device(physical, &wanted, None).unwrap();

        let mut import = vk::ImportMemoryFdInfoKHR::default().handle_type(handle).fd(memory.fd);
        let wanted = vk::MemoryAllocateInfo::default()
            .allocation_size(memory.allocation_size)
            .memory_type_index(memory.memory_type_index);
        let imported = device.allocate_memory(&wanted.push_next(&mut import), None).unwrap();
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(handle);
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let wanted =
            vk::BufferCreateInfo::default().size(memory.offset + 2 * len).usage(usage).push_next(&mut external);
        let buffer = device.create_buffer(&wanted, None).unwrap();
        device.bind_buffer_memory(buffer, imported, 0).unwrap();

        let pool = device.create_command_pool(&vk::CommandPoolCreateInfo::default(), None).unwrap();
        let wanted = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&wanted).unwrap();
        device.begin_command_buffer(commands[0], &Default::default()).unwrap();
        let range = vk::BufferCopy { src_offset: memory.offset, dst_offset: memory.offset + len, size: len };
        device.cmd_copy_buffer(commands[0], buffer, buffer, &[range]);
        device.end_command_buffer(commands[0]).unwrap();
        let submission = vk::SubmitInfo::default().command_buffers(&commands);
        device.queue_submit(device.get_device_queue(0, 0), &[submission], vk::Fence::null()).unwrap();
        device.device_wait_idle().unwrap();

        device.destroy_command_pool(pool, None);
        device.destroy_buffer(buffer, None);
        device.free_memory(imported, None);
        device.destroy_device(None);
        instance.destroy_instance(None);
    }
}

fn can_export(device: &Device, options: &DeviceOptions) -> bool {
    !options.portable && device.info().backend == Backend::Vulkan && !device.info().name.contains("SwiftShader")
}

#[test]
fn the_first_export_loses_no_write_of_another_thread() {
    for options in executors() {
        let device = open(&options);
        for round in 0..20 {
            let whole = Buffer::zeroed(&device, 4 * 64).unwrap();
            let exported = std::thread::scope(|scope| {
                let exporter = scope.spawn(|| whole.export());
                for word in 0..64 {
                    let part = whole.slice(4 * word..4 * word + 4).unwrap();
                    if round % 2 == 0 { part.write(&[7_u32]) } else { part.fill(&7_u32) }.unwrap();
                }
                exporter.join().unwrap()
            });
            assert_eq!(exported.is_ok(), can_export(&device, &options));
            // SAFETY: the descriptor is ours, and nothing else has it.
            drop(exported.map(|memory| unsafe { libc::close(memory.fd) }));
            assert_same(&whole.to_vec::<u32>().unwrap(), &[7; 64], round);
        }
    }
}

#[test]
fn a_renderer_sees_our_results_and_we_see_its_own() {
    for options in executors() {
        let device = open(&options);
        if !can_export(&device, &options) {
            assert_refused(Buffer::zeroed(&device, 4).unwrap().export(), Status::Unsupported, &["cannot export"]);
            continue;
        }
        let kernel = Kernel::new(&device, DOUBLE).unwrap();
        // The smaller shares an allocation with other buffers at first, and the larger has one to itself.
        for len in [300, 600_000] {
            let words = Random(len as u64).words(2 * len + 64);
            let whole = Buffer::from_slice(&device, &words).unwrap();
            let double = || kernel.launch(words.len(), &[Arg::buffer("x", &whole)]).unwrap();
            double();
            let exported = whole.slice(256..).unwrap().export().unwrap();
            double();
            device.wait().unwrap();
            copy_in_a_renderer(&exported, 4 * len as u64);
            double();
            let expected = [&words[..64 + len], &words[64..64 + len]].concat();
            assert_same(&whole.to_vec::<u32>().unwrap(), &Vec::from_iter(expected.iter().map(|word| word << 3)), len);
            let held = || device.wait().and_then(|()| device.memory_use()).unwrap().device_bytes;
            let before = held();
            drop(whole);
            assert!(before - held() >= 4 * words.len() as u64, "the pool has kept memory that a renderer may have");
        }
    }
}
