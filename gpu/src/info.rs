//! What is known of a device before it is opened.

use std::fmt;

/// A device that can be opened. It prints as `device 0 (its name)`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The device's index in the list of [`devices`](crate::devices).
    pub index: usize,
    /// The name that the driver gives the device.
    pub name: String,
    /// False for a software device, which runs on the processor.
    pub is_gpu: bool,
    /// The device's memory, in bytes.
    pub memory: u64,
    /// The card's PCI address, such as `0000:3b:00.0`, if the driver has `cl_khr_pci_bus_info`.
    pub address: Option<String>,
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "device {} ({})", self.index, self.name)
    }
}
