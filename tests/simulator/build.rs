//! Where the standard library is built from source for musl, only libgcc has the bit counting that mimalloc calls.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|environment| environment == "musl") {
        println!("cargo::rustc-link-arg-bins=-lgcc");
    }
}
