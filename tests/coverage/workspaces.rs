//! Crates beside a sound program.

use super::*;

fn workspace(members: &str, folder: &str, source: &str) -> TempDir {
    let root = TempDir::new().unwrap();
    write(root.path(), "Cargo.toml", format!("[workspace]\nmembers = ['sound', {members}]"));
    write(root.path(), "sound/Cargo.toml", MANIFEST.replace("jar", "sound"));
    write(root.path(), "sound/src/lib.rs", repaired(&native(MATCH, DRAIN)));
    write(root.path(), &format!("{folder}/Cargo.toml"), MANIFEST);
    write(root.path(), &format!("{folder}/src/lib.rs"), source);
    root
}

#[test]
fn a_member_in_a_skipped_folder_is_audited() {
    for (member, folder) in [
        ("'target'", "target"),
        ("'.next/*'", ".next/jar"),
        ("'node_modules/j?r'", "node_modules/jar"),
    ] {
        run(1, &workspace(member, folder, &native(MATCH, DRAIN)), &["audit"]);
    }
    run(0, &workspace("", "target/package", &native(MATCH, DRAIN)), &["audit"]);
}

#[test]
fn a_member_that_is_missing_is_named() {
    is_lost(&workspace("'gone'", "empty", ""), "member `gone`");
}

#[test]
fn a_program_in_an_unknown_framework_is_named() {
    for source in [
        "#[hull::module] pub mod jar { pub fn take(from: Purse) {} }",
        "hull::router! { 0 => take } pub fn take(from: Purse) {}",
        "entrypoint!(hull::start);",
        r#"#[no_mangle] pub unsafe extern "C" fn entrypoint(input: *mut u8) -> u64 { 0 }"#,
    ] {
        is_lost(&workspace("'jar'", "jar", source), "`jar`");
    }
}

#[test]
fn a_library_that_is_built_like_a_program_is_no_loss() {
    let source = r#"declare_id!("11111111111111111111111111111112");
        uint::construct_uint! { pub struct U192(3); }
        macro_rules! unit { ($name:ident) => { pub struct $name; } }
        unit!(One);
        #[account] pub struct State {}
        #[inline] pub fn double(it: u8) -> u8 { other::twice!(it) }"#;
    run(0, &workspace("'jar'", "jar", source), &["audit"]);
}

#[test]
fn a_function_of_a_program_module_that_is_not_understood_is_named() {
    let source = "#[program] pub mod jar {
        use super::*;
        pub fn ping(ctx: Context<Ping>) -> Result<()> { Ok(()) }
        pub fn take(call: hull::Call<Take>) -> Result<()> { Ok(()) }
    }
    #[derive(Accounts)] pub struct Ping {}";
    is_lost(&crate_of(source), "the instruction `take`");
}
