//! With glibc, Rust's own start-up parses /proc/self/maps, which costs as much as the hook's work. C's `main` skips it.
#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

#[cfg(all(target_os = "linux", target_env = "gnu", not(test)))]
#[expect(unsafe_code, reason = "it only names a symbol")]
// SAFETY: under `no_main` nothing else defines `main`.
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    afkswitch::presence_hook();
    0
}

#[cfg(not(all(target_os = "linux", target_env = "gnu", not(test))))]
fn main() {
    afkswitch::presence_hook();
}
