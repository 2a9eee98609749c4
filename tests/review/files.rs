//! Files are replaced whole or not at all.
#![cfg(unix)]

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use tempfile::TempDir;

use crate::common::{FAULTY, ares, exits, package, write};

#[test]
fn a_failed_write_leaves_the_old_file_and_no_other() {
    let folder = package(FAULTY);
    let mut writers = vec![
        "audit . --ephemeral --output",
        "audit . --ephemeral --write-baseline",
        "inspect . --output",
        "diff . . --output",
    ];
    if cfg!(feature = "eval") {
        write(folder.path(), "none/empty.rs", "");
        writers.push("eval predict none --output");
    }
    for arguments in writers {
        write(folder.path(), "out/old.csv", "precious");
        // As on a full disk.
        let script = format!("trap '' XFSZ; ulimit -f 0; exec \"$0\" {arguments} out/old.csv");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_ares")]).current_dir(&folder);
        let output = shell.env("ARES_HOME", folder.path().join(".home")).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains("cannot write"), "{stderr}");
        assert_eq!(fs::read(folder.path().join("out/old.csv")).unwrap(), b"precious");
        assert_eq!(fs::read_dir(folder.path().join("out")).unwrap().count(), 1);
    }
}

#[test]
fn a_link_stays_a_link_and_a_file_keeps_its_permissions() {
    let (folder, own) = (package(FAULTY), TempDir::new().unwrap());
    let [link, file, plain] = ["link", "file", "plain"].map(|name| own.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode();
    let audit = || exits(1, ares(folder.path(), &["audit", ".", "--output"]).arg(&link));
    symlink("file", &link).unwrap();
    File::create(&plain).unwrap();
    audit();
    assert_eq!(mode(&file), mode(&plain));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    audit();
    assert!(link.is_symlink() && fs::read_to_string(&file).unwrap().contains("missing-signer"));
    assert_eq!(mode(&file) & 0o777, 0o640);
}

#[test]
fn a_pipe_and_an_open_descriptor_are_written_to() {
    let (folder, own) = (package(FAULTY), TempDir::new().unwrap());
    let script = r#"ares() { "$0" audit "$target" --ephemeral --output "$1"; }
        mkfifo pipe; cat pipe >from-pipe & ares pipe; wait
        { echo before; ares /dev/stdout; echo after; } >>log"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_ares")]).current_dir(&own);
    shell.env("target", folder.path()).env("ARES_HOME", own.path()).status().unwrap();
    let read = |name| fs::read_to_string(own.path().join(name)).unwrap();
    assert!(read("from-pipe").contains("missing-signer"));
    assert_eq!(read("log"), format!("before\n{}after\n", read("from-pipe")));
}
