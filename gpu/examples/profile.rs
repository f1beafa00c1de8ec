//! Counts the first jobs of a board on a device, and prints where the device's time went.

use std::env;
use std::error::Error;
use std::process::ExitCode;

use nqueens_gpu::{Device, Profile};
use nqueens_search::{Board, Control, Method, Plan};

fn main() -> ExitCode {
    let Err(error) = run() else {
        return ExitCode::SUCCESS;
    };
    eprintln!("{error}");
    ExitCode::FAILURE
}

fn run() -> Result<(), Box<dyn Error>> {
    let numbers: Result<Vec<usize>, _> = env::args().skip(1).map(|word| word.parse()).collect();
    let Ok(&[index, n, jobs]) = numbers.as_deref() else {
        for device in nqueens_gpu::devices()? {
            let kind = if device.is_gpu { "GPU" } else { "software" };
            println!("{device}: {kind}, {} MiB", device.memory >> 20);
        }
        return Err("usage: profile DEVICE N JOBS".into());
    };

    let plan = Plan::new(Board::full(n)?, Method::Stars);
    let mut device = Device::open(index)?;
    let mut profile = Profile::default();
    for job in plan.jobs().take(jobs) {
        profile += device.tally(&job, &Control::default())?.profile;
    }
    println!("{}: {:.2?}\n{profile}", device.info(), profile.time());
    Ok(())
}
