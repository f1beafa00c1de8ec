//! Each way to fail gives its own error.

use std::env;
use std::process::Command;

use nqueens_search::{Board, Control, Method, Plan};
use opencl3::error_codes::{
    CL_DEVICE_NOT_AVAILABLE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES, ClError,
};

use super::{assert_jobs_match, device_index, open, plan};
use crate::error::Fault;
use crate::self_check::{CASES, check_case, compare};
use crate::{Device, DeviceInfo, Error};

#[test]
fn a_machine_without_a_driver_says_so() {
    const NO_DRIVERS: &str = "/nonexistent/vendors";
    if env::var("OCL_ICD_VENDORS").is_ok_and(|vendors| vendors == NO_DRIVERS) {
        assert!(matches!(
            crate::devices(),
            Err(Error::NoDriver(_) | Error::StaticProgram)
        ));
        assert!(matches!(
            Device::open(0),
            Err(Error::NoDriver(_) | Error::StaticProgram)
        ));
        return;
    }
    // The loader reads the variable once for each process, so the test runs itself rerun.
    let mut rerun = Command::new(env::current_exe().unwrap());
    rerun.arg("a_machine_without_a_driver_says_so");
    let output = rerun
        .env("OCL_ICD_VENDORS", NO_DRIVERS)
        .env_remove("OCL_ICD_FILENAMES")
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"),
        "{output:?}"
    );
}

#[test]
fn an_index_past_the_list_names_the_devices() {
    let Some(index) = device_index() else { return };
    let devices = crate::devices().unwrap();
    let error = Device::open(devices.len()).err().unwrap();
    assert!(matches!(error, Error::NoSuchDevice { .. }));
    assert!(error.to_string().contains(&devices[index].name));
}

#[test]
fn a_job_of_another_method_is_refused() {
    let Some(mut device) = open() else { return };
    let plan = Plan::new(Board::full(8).unwrap(), Method::Dfs);
    assert_eq!(
        device.self_check(&plan, &Control::default()),
        Err(Error::NotStars)
    );
    assert_eq!(
        device
            .tally(&plan.job(0).unwrap(), &Control::default())
            .err(),
        Some(Error::NotStars)
    );
}

#[test]
fn a_board_that_does_not_fit_the_memory_is_refused_and_a_smaller_one_is_counted() {
    let Some(index) = device_index() else { return };
    let mut device = Device::open_with_memory(index, 1 << 20).unwrap();
    let refused = device.tally(&plan(19, 1).job(0).unwrap(), &Control::default());
    assert_eq!(
        refused.err(),
        Some(Error::OutOfMemory(device.info().clone()))
    );
    assert_jobs_match(&mut device, plan(13, 2).jobs());
}

#[test]
fn the_drivers_errors_tell_a_lack_of_memory_from_a_lost_device() {
    let device = DeviceInfo {
        index: 2,
        name: "Some GPU".into(),
        is_gpu: true,
        memory: 1 << 30,
        address: None,
    };
    let out_of_memory = Fault::from(ClError(CL_MEM_OBJECT_ALLOCATION_FAILURE)).into_error(&device);
    assert_eq!(out_of_memory, Error::OutOfMemory(device.clone()));

    for code in [CL_OUT_OF_RESOURCES, CL_DEVICE_NOT_AVAILABLE, -9999] {
        let lost = Fault::from(ClError(code)).into_error(&device);
        assert!(matches!(lost, Error::Lost { .. }), "{lost}");
        assert!(lost.to_string().contains("Some GPU"), "{lost}");
    }
}

#[test]
fn a_failed_command_gives_no_count_then_or_later() {
    let Some(mut device) = open() else { return };
    let job = plan(13, 2).job(0).unwrap();
    device.tally(&job, &Control::default()).unwrap();
    let engine = device.engine.as_mut().unwrap();
    engine
        .queue
        .plant_failed_step(&engine.context, CL_OUT_OF_RESOURCES);
    for _ in 0..2 {
        let lost = device.tally(&job, &Control::default());
        assert!(matches!(lost, Err(Error::Lost { .. })), "{lost:?}");
    }
}

#[test]
fn the_self_check_fails_on_a_wrong_count_a_wrong_balance_or_a_block_on_the_cpu() {
    let Some(mut device) = open() else { return };
    let control = Control::default();
    let mut wrong = [CASES[1]; 2];
    wrong[0].count += 1;
    wrong[1].balance ^= 1 << 40;
    for case in &wrong {
        assert!(matches!(
            check_case(&mut device, case, &control),
            Err(Error::SelfCheck { n: 12, .. })
        ));
    }

    let mut counted = check_case(&mut device, &CASES[1], &control).unwrap();
    counted.profile.blocks_on_cpu = 1;
    assert!(compare(&device, 12, &counted, counted.tally).is_err());
}
