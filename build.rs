//! `cargo install` builds both programs with messaging. On macOS that would make `presence-hook` load the Security
//! and CoreFoundation frameworks at every call, so the linker is told to drop the libraries that it does not use.

#[expect(clippy::disallowed_methods, reason = "that ban is for the product")]
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "macos") {
        println!("cargo::rustc-link-arg-bin=presence-hook=-Wl,-dead_strip_dylibs");
    }
}
