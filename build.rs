fn main() {
    // These are built into the binary, and `include_dir!` does not notice a new file.
    println!("cargo::rerun-if-changed=tests/fixtures");
    println!("cargo::rerun-if-changed=prompts");
}
