//! State directories: resumed, moved into, refused and damaged.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nqueens_coordinator::state_dir::remove_state;
use nqueens_coordinator::{Config, Error, import};
use tempfile::{TempDir, tempdir};

use super::*;

fn open(dir: &Path) -> Result<Coordinator, Error> {
    Coordinator::open(dir, Config::default())
}

/// The directory of a stopped coordinator that has counted 20 jobs.
async fn partly_counted_dir() -> TempDir {
    let dir = tempdir().unwrap();
    let coordinator = open(dir.path()).unwrap();
    coordinator.submit(submission(0.0)).await.unwrap();
    let mut worker = ScriptedWorker::honest(&in_process(&coordinator)).await;
    for _ in 0..20 {
        worker.work(1, IdleReason::Unspecified).await;
    }
    coordinator.close().await.unwrap();
    dir
}

/// Checks that 20 jobs are done, and that the rest give the total.
async fn finish(dir: &Path) {
    let coordinator = open(dir).unwrap();
    assert_eq!(coordinator.run("").await.unwrap().jobs.done, 20);
    ScriptedWorker::honest(&in_process(&coordinator))
        .await
        .work_until(IdleReason::Done)
        .await;
    assert_eq!(total(&coordinator).await, Q10);
}

/// Every file under `dir`, with its bytes.
fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(contents(&path));
        } else {
            let bytes = fs::read(&path).unwrap();
            files.insert(path, bytes);
        }
    }
    files
}

#[tokio::test]
async fn what_a_kill_during_the_start_leaves_needs_no_repair() {
    let dir = partly_counted_dir().await;
    fs::write(
        dir.path().join("store/snap.7FFFFFFFFFFFFFFF.generating"),
        "half",
    )
    .unwrap();
    finish(dir.path()).await;

    let dir = tempdir().unwrap();
    fs::create_dir(dir.path().join("store")).unwrap();
    fs::write(dir.path().join("format"), "").unwrap();
    fs::write(dir.path().join("store/conf"), "segment_size: 52").unwrap();
    assert_eq!(open(dir.path()).unwrap().runs().await, Ok(Vec::new()));
}

#[tokio::test]
async fn a_count_moves_from_memory_to_a_directory_that_has_no_other() {
    let taken = partly_counted_dir().await;
    let free = tempdir().unwrap();
    let coordinator = Coordinator::in_memory(Config::default());
    coordinator.submit(submission(0.0)).await.unwrap();
    let mut worker = ScriptedWorker::honest(&in_process(&coordinator)).await;
    worker.work(15, IdleReason::Unspecified).await;
    assert!(matches!(
        coordinator.checkpoint(taken.path()).await,
        Err(Error::Refused(_))
    ));
    coordinator.checkpoint(free.path()).await.unwrap();
    worker.work(5, IdleReason::Unspecified).await;
    coordinator.close().await.unwrap();
    finish(free.path()).await;
    finish(taken.path()).await;
}

#[tokio::test]
async fn a_directory_in_use_is_refused() {
    let dir = tempdir().unwrap();
    let _first = open(dir.path()).unwrap();
    assert_eq!(
        Snapshot::open(dir.path()).err(),
        Some(Error::Locked(dir.path().into()))
    );
    assert_eq!(
        remove_state(dir.path()),
        Err(Error::Locked(dir.path().into()))
    );
}

#[tokio::test]
async fn a_newer_or_foreign_directory_is_refused_untouched() {
    let newer = partly_counted_dir().await;
    fs::write(newer.path().join("format"), "nqueens state 99\nand more\n").unwrap();
    fs::write(newer.path().join("store/snap.0.generating"), "").unwrap();
    let before = contents(newer.path());
    assert!(matches!(
        open(newer.path()),
        Err(Error::Newer { found: 99, .. })
    ));
    assert_eq!(contents(newer.path()), before);

    for name in ["thesis.tex", "format"] {
        let foreign = tempdir().unwrap();
        fs::write(foreign.path().join(name), "mine").unwrap();
        let before = contents(foreign.path());
        assert_eq!(
            open(foreign.path()).err(),
            Some(Error::NotOurs(foreign.path().into()))
        );
        assert_eq!(contents(foreign.path()), before);
    }
}

#[tokio::test]
async fn a_fresh_volume_with_a_token_can_be_opened_but_has_no_snapshot() {
    let dir = tempdir().unwrap();
    fs::create_dir(dir.path().join("lost+found")).unwrap();
    fs::write(dir.path().join("token"), "secret").unwrap();
    assert_eq!(
        Snapshot::open(dir.path()).err(),
        Some(Error::NoState(dir.path().into()))
    );
    assert!(open(dir.path()).is_ok());
}

#[tokio::test]
async fn a_directory_that_cannot_be_written_is_named() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("file"), "").unwrap();
    fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o555)).unwrap();
    let is_root = fs::write(dir.path().join("probe"), "").is_ok();
    for name in ["file", "file/state"]
        .into_iter()
        .chain((!is_root).then_some("state"))
    {
        let state = dir.path().join(name);
        assert!(
            matches!(open(&state), Err(Error::Io { dir, .. }) if dir == state),
            "{name}"
        );
    }
    fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn damage_is_never_taken_for_a_shorter_history() {
    type Damage = fn(&mut Vec<u8>);
    let damages: [(&str, Damage); 5] = [
        ("store/db", Vec::clear),
        ("store/db", |bytes| bytes.truncate(3000)),
        ("store/db", |bytes| bytes[2000..2100].fill(0x55)),
        ("store/db", |bytes| bytes.fill(0x55)),
        ("format", |bytes| bytes.fill(0)),
    ];
    for (file, damage) in damages {
        let dir = partly_counted_dir().await;
        fs::write(dir.path().join("ledger-q10-0.csv"), "").unwrap();
        let mut bytes = fs::read(dir.path().join(file)).unwrap();
        damage(&mut bytes);
        fs::write(dir.path().join(file), bytes).unwrap();
        for _ in 0..2 {
            let error = open(dir.path()).err().expect("a refusal");
            let command = format!("nqueens import {}/ledger-q10-", dir.path().display());
            assert!(matches!(error, Error::Damaged { .. }), "{error}");
            assert!(error.to_string().contains(&command), "{error}");
        }
    }
}

#[tokio::test]
async fn files_that_can_be_rebuilt_from_the_log_are_rebuilt() {
    type Damage = fn(&Path) -> std::io::Result<()>;
    fn cut(file: &Path) -> std::io::Result<()> {
        fs::File::options().write(true).open(file)?.set_len(20)
    }
    fn empty(file: &Path) -> std::io::Result<()> {
        fs::write(file, "")
    }
    fn remove(file: &Path) -> std::io::Result<()> {
        fs::remove_file(file)
    }

    let damages: [(&str, Damage); 6] = [
        ("snap.", cut),
        ("snap.", empty),
        ("conf", cut),
        ("commits", remove),
        ("format", remove),
        ("format", empty),
    ];
    for (name, damage) in damages {
        let dir = partly_counted_dir().await;
        // sled writes a snapshot as it opens.
        open(dir.path()).unwrap().close().await.unwrap();
        let file = contents(dir.path()).into_keys().find(|file| {
            let file_name = file.file_name().unwrap();
            file_name.to_str().unwrap().starts_with(name)
        });
        damage(&file.unwrap()).unwrap();

        let run = Snapshot::open(dir.path()).unwrap().run("").unwrap();
        assert_eq!(run.jobs.done, 20, "{name}");
        finish(dir.path()).await;
    }
}

#[tokio::test]
async fn damage_that_only_a_later_read_meets_ends_the_coordinator() {
    let dir = partly_counted_dir().await;
    let ledger = contents(dir.path())
        .into_keys()
        .find(|file| is_ledger(file));
    let ledger = ledger.expect("a ledger from the stop");
    let db = sled::open(dir.path().join("store")).unwrap();
    let (first_results, _) = db.scan_prefix("L").next().unwrap().unwrap();
    db.remove(first_results).and_then(|_| db.flush()).unwrap();
    drop(db);
    let before = fs::read(&ledger).unwrap();
    let coordinator = open(dir.path()).unwrap();
    coordinator.set_audit("", 0.5).await.ok();
    assert!(matches!(coordinator.failure().await, Error::Damaged { .. }));
    assert!(matches!(
        coordinator.close().await,
        Err(Error::Damaged { .. })
    ));
    assert_eq!(
        fs::read(&ledger).unwrap(),
        before,
        "the last good ledger stays"
    );
}

#[tokio::test]
async fn a_reader_keeps_no_coordinator_from_starting() {
    let dir = partly_counted_dir().await;
    let reader = Snapshot::open(dir.path()).unwrap();
    let chunks = reader.export("").unwrap();
    finish(dir.path()).await;
    assert_eq!(
        read_ledger(chunks.map(Result::unwrap).collect())
            .survey()
            .counted,
        20
    );
}

#[tokio::test]
async fn a_count_resumes_in_memory_and_leaves_its_directory_alone() {
    let dir = partly_counted_dir().await;
    let before = contents(dir.path());
    let coordinator = Coordinator::in_memory_from(dir.path(), Config::default()).unwrap();
    assert_eq!(coordinator.run("").await.unwrap().jobs.done, 20);
    ScriptedWorker::honest(&in_process(&coordinator))
        .await
        .work_until(IdleReason::Done)
        .await;
    assert_eq!(total(&coordinator).await, Q10);
    coordinator.close().await.unwrap();
    assert_eq!(contents(dir.path()), before);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_directory_that_is_removed_while_its_lock_is_awaited_is_made_anew() {
    let dir = partly_counted_dir().await;
    let away = tempdir().unwrap();
    let format = dir.path().join("format").canonicalize().unwrap();
    let lock = fs::File::open(&format).unwrap();
    lock.lock().unwrap();
    let path = dir.path().to_owned();
    let waiter = tokio::task::spawn_blocking(move || open(&path));

    // Wait until the waiter has opened the file too, and so is trying to lock it.
    while times_open(&format) < 2 && !waiter.is_finished() {
        std::thread::yield_now();
    }
    fs::rename(dir.path(), away.path()).unwrap();
    drop(lock);
    let coordinator = waiter.await.unwrap().unwrap();
    assert_eq!(coordinator.runs().await, Ok(Vec::new()));
    coordinator.close().await.unwrap();
    remove_state(dir.path()).unwrap();
    assert!(!dir.path().exists());
}

/// How many of this process's file descriptors refer to `file`.
#[cfg(target_os = "linux")]
fn times_open(file: &Path) -> usize {
    let descriptors = fs::read_dir("/proc/self/fd").unwrap();
    descriptors
        .flat_map(|fd| fs::read_link(fd?.path()))
        .filter(|target| target == file)
        .count()
}

fn is_ledger(file: &Path) -> bool {
    file.extension().is_some_and(|end| end == "csv")
}

/// Restores the store from an older copy, and leaves the newer ledger files in place.
fn restore_store(dir: &Path, older: &BTreeMap<PathBuf, Vec<u8>>) {
    fs::remove_dir_all(dir.join("store")).unwrap();
    fs::create_dir(dir.join("store")).unwrap();
    for (file, bytes) in older.iter().filter(|(file, _)| !is_ledger(file)) {
        fs::write(file, bytes).unwrap();
    }
}

fn ledger_files(dir: &Path) -> Vec<Vec<u8>> {
    contents(dir)
        .into_iter()
        .filter(|(file, _)| is_ledger(file))
        .map(|(_, bytes)| bytes)
        .collect()
}

#[tokio::test]
async fn a_store_from_an_older_copy_does_not_overwrite_a_ledger_file_with_more_counts() {
    let dir = partly_counted_dir().await;
    let older = contents(dir.path());
    // In the second round the restored store gains more counts than the file has. The file must still be kept.
    for jobs in [1, 3] {
        let coordinator = open(dir.path()).unwrap();
        ScriptedWorker::honest(&in_process(&coordinator))
            .await
            .work(jobs, IdleReason::Unspecified)
            .await;
        coordinator.close().await.unwrap();
        assert_eq!(
            ledger_files(dir.path()).len(),
            if jobs == 1 { 1 } else { 2 }
        );
        restore_store(dir.path(), &older);
    }
    let mut ledgers = nqueens_ledger::Merger::default();
    for bytes in ledger_files(dir.path()) {
        ledgers.add(&bytes[..]).unwrap();
    }
    assert_eq!(import(ledgers, dir.path()).await.unwrap().run.jobs.done, 23);
}

#[tokio::test]
async fn a_store_from_an_older_copy_does_not_overwrite_a_ledger_file_with_another_doubt() {
    let dir = partly_counted_dir().await;
    let older = contents(dir.path());
    for files in [1, 2] {
        let coordinator = open(dir.path()).unwrap();
        coordinator
            .recount("", nqueens_ledger::Subject::Jobs([0].into()))
            .await
            .unwrap();
        coordinator.close().await.unwrap();
        assert_eq!(ledger_files(dir.path()).len(), files);
        restore_store(dir.path(), &older);
    }
}

#[tokio::test]
async fn an_import_leaves_the_ledger_file_beside_the_store() {
    let mut ledgers = nqueens_ledger::Merger::default();
    let original = ledger_files(partly_counted_dir().await.path());
    ledgers.add(&original[0][..]).unwrap();
    let dir = tempdir().unwrap();
    import(ledgers, dir.path()).await.unwrap();
    assert_eq!(ledger_files(dir.path()), original);
}
