//! Why a device gives no count.

use nqueens_search::Stopped;
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, ClError,
};

use crate::DeviceInfo;

/// Why a device gives no count. A job that ends in an error has no result, and can be counted again anywhere.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program is linked statically, so it cannot load a driver.
    #[error(
        "this is the static program, which has no GPU support because it cannot load a driver: \
         build nqueens from its source, with `cargo install --locked --path cli`"
    )]
    StaticProgram,
    /// OpenCL is not installed, or has no device.
    #[error(
        "no OpenCL driver was found ({0}): install the GPU's driver and the OpenCL loader \
         (ocl-icd-libopencl1 on Debian and Ubuntu), and check that a file in /etc/OpenCL/vendors names the driver"
    )]
    NoDriver(String),
    /// The list of devices has no such index.
    #[error("there is no device {index}: this machine has {}", list_devices(.devices))]
    NoSuchDevice {
        /// The index that was asked for.
        index: usize,
        /// The devices that there are.
        devices: Vec<DeviceInfo>,
    },
    /// Every GPU was asked for, and there are only software devices.
    #[error("this machine has no GPU, only {}: `--gpu=INDEX` takes a software device", list_devices(.0))]
    NoGpu(Vec<DeviceInfo>),
    /// The job's method is not `stars`.
    #[error("a GPU counts by the stars method only")]
    NotStars,
    /// The device has too little memory for the board's tables and its shortest lists.
    #[error(
        "{0} has too little free memory for this board: end other programs that use it, or count without it"
    )]
    OutOfMemory(DeviceInfo),
    /// The driver failed a call or a command. Every later call on the device gives this error too.
    #[error("{device} was lost ({cause}): check its driver and the system's log, then start again")]
    Lost {
        /// The device.
        device: DeviceInfo,
        /// OpenCL's name for the error.
        cause: String,
    },
    /// The driver's compiler refused the kernels.
    #[error("the driver of {device} cannot compile the kernels, which need OpenCL 1.2: {log}")]
    Compile {
        /// The device.
        device: DeviceInfo,
        /// What the compiler said.
        log: String,
    },
    /// The device gave a wrong count or balance in its self-check.
    #[error(
        "{device} failed its self-check on a test board of n = {n}: suspect the device or its driver"
    )]
    SelfCheck {
        /// The device.
        device: DeviceInfo,
        /// The size of the test board.
        n: usize,
    },
    /// The [`Control`](nqueens_search::Control) was stopped. The device can go on to another job.
    #[error(transparent)]
    Stopped(#[from] Stopped),
}

fn list_devices(devices: &[DeviceInfo]) -> String {
    devices
        .iter()
        .map(DeviceInfo::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

/// An [`Error`] that does not name its device yet.
#[derive(Debug)]
pub(crate) enum Fault {
    OutOfMemory,
    Lost(String),
    Compile(String),
    Stopped,
}

impl Fault {
    pub(crate) fn into_error(self, device: &DeviceInfo) -> Error {
        let device = device.clone();
        match self {
            Self::OutOfMemory => Error::OutOfMemory(device),
            Self::Lost(cause) => Error::Lost { device, cause },
            Self::Compile(log) => Error::Compile { device, log },
            Self::Stopped => Error::Stopped(Stopped),
        }
    }
}

impl From<ClError> for Fault {
    fn from(error: ClError) -> Self {
        match error.0 {
            // A driver may allocate a buffer only when it is first used, so any call can fail for lack of memory.
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_INVALID_BUFFER_SIZE | CL_OUT_OF_HOST_MEMORY => {
                Self::OutOfMemory
            }
            _ => Self::Lost(error.to_string()),
        }
    }
}

impl From<Stopped> for Fault {
    fn from(_: Stopped) -> Self {
        Self::Stopped
    }
}
