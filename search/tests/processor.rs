//! Tests the kernels that are chosen for this processor. `scripts/emulate-*.sh` run this on emulated
//! processors, and read the line that it prints.

use nqueens_search::{Board, Control, Counter, Kernel, KernelError, MAX_JOBS, Method, Plan, Tally};

const TOTALS: [u128; 13] = [1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2680, 14_200, 73_712];

fn job_counts(plan: &Plan, kernel: Kernel) -> Vec<u128> {
    let mut counter = Counter::for_method(plan.method(), kernel, usize::MAX).unwrap();
    plan.jobs()
        .map(|job| counter.count(&job, &Control::default()).unwrap())
        .collect()
}

#[test]
fn the_chosen_kernel_counts_each_job_as_the_portable_one_does() {
    for (n, total) in (1..).zip(TOTALS) {
        for &method in Method::ALL {
            let chosen = Kernel::best_for(method);
            let plan = Plan::with_jobs(Board::full(n).unwrap(), method, 7).unwrap();
            let counts = job_counts(&plan, chosen);
            assert_eq!(
                counts.iter().sum::<u128>(),
                total,
                "n = {n}, {method}, {chosen}"
            );
            assert_eq!(
                counts,
                job_counts(&plan, Kernel::Portable),
                "n = {n}, {method}, {chosen}"
            );
        }
    }
    println!("counted on the {} kernel", Kernel::best());
}

/// Small boards never fill a vector. These are from `data/row-splits.tsv`.
#[test]
fn the_chosen_kernel_counts_row_splits_of_large_boards() {
    for (method, n, white_rows, total) in [
        (Method::Dfs, 18, 0x0_4e0c, 1165),
        (Method::Dfs, 17, 0x0_cb56, 11_784),
        (Method::Join, 21, 0x3_4cf6, 1_366_940),
        (Method::Join, 22, 0x18_cf93, 7_357_313),
        (Method::Join, 23, 0x9_f526, 54_444_650),
    ] {
        let board = Board::full(n).unwrap().with_white_rows(white_rows).unwrap();
        let counts = job_counts(&Plan::new(board, method), Kernel::best_for(method));
        assert_eq!(counts.iter().sum::<u128>(), total, "n = {n}, {method}");
    }
}

/// Together these jobs reach the tail counter's code for every size of batch.
#[test]
fn the_chosen_kernel_counts_stars_jobs_of_large_boards() {
    let mut counter =
        Counter::for_method(Method::Stars, Kernel::best_for(Method::Stars), usize::MAX).unwrap();
    for (n, id, count, balance) in [
        (16, 7, 6160, 0xffff_ff06_a4fc_0398),
        (21, 90, 7_805_784, 0xffff_d55e_1bda_fdc8),
        (23, 13, 156_943_488, 0x0002_cb7e_6d7c_e210),
        (25, 59, 840_334_936, 0xffff_1f79_d87f_f290),
    ] {
        let job = Plan::with_version(Board::full(n).unwrap(), Method::Stars, MAX_JOBS, 1)
            .unwrap()
            .job(id)
            .unwrap();
        assert_eq!(
            counter.tally(&job, &Control::default()),
            Ok(Tally {
                count,
                balance: Some(balance)
            })
        );
    }
}

#[test]
fn a_kernel_that_the_processor_lacks_is_refused_with_the_way_out() {
    for &kernel in Kernel::ALL {
        if Kernel::available().any(|available| available == kernel) {
            continue;
        }
        let error = Counter::new(kernel).err().expect("the kernel is refused");
        let KernelError::Unsupported {
            kernel: refused,
            best,
            ..
        } = error
        else {
            panic!("{error}")
        };
        assert_eq!(refused, kernel);
        assert_eq!(best, Kernel::best());
        assert!(error.to_string().contains(best.name()), "{error}");
    }
}
