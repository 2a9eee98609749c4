//! `--prove`, `--emit-tests` and `ares fuzz`, through the real binary, on programs that `build` compiles for the VM.

#[path = "../common/mod.rs"]
#[expect(dead_code, reason = "these tests have programs of their own")]
mod common;
#[cfg(feature = "vm")]
mod emitted;
#[cfg(feature = "vm")]
mod fuzz;
#[path = "../common/http.rs"]
#[cfg(feature = "vm")]
#[expect(dead_code, reason = "no reply fails here")]
mod http;
#[cfg(feature = "vm")]
mod outcomes;
#[cfg(feature = "vm")]
mod pairs;
#[cfg(feature = "vm")]
mod programs;

use self::common::{FAULTY, ares, exits, package};

#[test]
#[cfg(not(feature = "vm"))]
fn a_build_without_the_vm_says_how_to_get_it() {
    let folder = package(FAULTY);
    for command in [&["audit", ".", "--prove"][..], &["fuzz", "."]] {
        let (_, error) = exits(2, &mut ares(folder.path(), command));
        assert!(error.contains("--features vm"), "{error}");
    }
}

#[test]
#[cfg(feature = "vm")]
fn without_a_binary_the_finding_stays_and_the_report_says_what_to_build() {
    let folder = package(FAULTY);
    let output = ares(folder.path(), &["audit", ".", "--prove"]).output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(!output.status.success() && report.contains("[missing-signer]"), "{report}");
    assert!(
        report.contains("Some results were not run")
            && report.contains("build-sbf")
            && !report.contains("= reproduced"),
        "{report}"
    );
    let (_, error) =
        exits(2, &mut ares(folder.path(), &["audit", ".", "--prove", "--binary=Cargo.toml"]));
    assert!(error.contains("no ELF file"), "{error}");
}

#[test]
#[cfg(feature = "vm")]
fn fuzzing_without_a_binary_is_never_clean() {
    let folder = package(FAULTY);
    let (report, _) = exits(3, &mut ares(folder.path(), &["fuzz", "."]));
    assert!(report.contains("has no binary to run") && report.contains("build-sbf"), "{report}");
}
