//! Finds the devices of every OpenCL driver.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use opencl3::device::{
    CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device as ClDevice,
};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::get_platforms;

use crate::{DeviceInfo, Error};

/// Whether this process has asked OpenCL for its devices, which loads the drivers.
pub(crate) static DRIVERS_LOADED: AtomicBool = AtomicBool::new(false);

/// Every OpenCL device, software devices included. A machine without any gives [`Error::NoDriver`].
pub fn devices() -> Result<Vec<DeviceInfo>, Error> {
    Ok(find_all()?.into_iter().map(|(info, _)| info).collect())
}

/// Every GPU among the [`devices`]. A machine with only software devices gives [`Error::NoGpu`].
pub fn gpus() -> Result<Vec<DeviceInfo>, Error> {
    let (gpus, software): (Vec<_>, _) = devices()?.into_iter().partition(|device| device.is_gpu);
    if gpus.is_empty() {
        Err(Error::NoGpu(software))
    } else {
        Ok(gpus)
    }
}

/// The device with this index among the [`devices`].
pub fn device(index: usize) -> Result<DeviceInfo, Error> {
    find(index).map(|(info, _)| info)
}

pub(crate) fn find(index: usize) -> Result<(DeviceInfo, ClDevice), Error> {
    let mut all = find_all()?;
    if index >= all.len() {
        return Err(Error::NoSuchDevice {
            index,
            devices: all.into_iter().map(|(info, _)| info).collect(),
        });
    }
    Ok(all.swap_remove(index))
}

fn find_all() -> Result<Vec<(DeviceInfo, ClDevice)>, Error> {
    // A driver would bring a second C library into a static program, which can crash it.
    if cfg!(target_feature = "crt-static") {
        return Err(Error::StaticProgram);
    }

    let all = ask_drivers().map_err(|error| Error::NoDriver(explain(error)))?;
    if all.is_empty() {
        return Err(Error::NoDriver("OpenCL lists no device".into()));
    }
    Ok(all)
}

fn explain(error: ClError) -> String {
    match error.0 {
        DLOPEN_RUNTIME_LOAD_FAILED => "the OpenCL loader is not installed".into(),
        CL_PLATFORM_NOT_FOUND_KHR => "the OpenCL loader lists no driver".into(),
        _ => format!("OpenCL gives {error}"),
    }
}

fn ask_drivers() -> Result<Vec<(DeviceInfo, ClDevice)>, ClError> {
    // A driver initialises on its first call, and some crash if a second thread calls meanwhile.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);

    let platforms = get_platforms()?;
    DRIVERS_LOADED.store(true, Ordering::Relaxed);

    let mut all = Vec::new();
    for platform in platforms {
        for id in platform.get_devices(CL_DEVICE_TYPE_ALL)? {
            let device = ClDevice::new(id);
            let info = describe(all.len(), device)?;
            all.push((info, device));
        }
    }
    Ok(all)
}

fn describe(index: usize, device: ClDevice) -> Result<DeviceInfo, ClError> {
    // A simulator such as Oclgrind claims to be both a GPU and a CPU.
    let is_gpu =
        device.dev_type()? & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU) == CL_DEVICE_TYPE_GPU;
    Ok(DeviceInfo {
        index,
        name: device.name()?.trim().to_owned(),
        is_gpu,
        memory: device.global_mem_size()?,
        address: pci_address(device),
    })
}

fn pci_address(device: ClDevice) -> Option<String> {
    // The bindings name this query after Intel, but it is the standard extension's.
    let pci = device.pcibusinfokhr_intel().ok()?;
    Some(format!(
        "{:04x}:{:02x}:{:02x}.{:x}",
        pci.pci_domain, pci.pci_bus, pci.pci_device, pci.pci_function
    ))
}
