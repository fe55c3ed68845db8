//! libFuzzer's way in. `DIMOUT_FUZZ` names the target.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    // A panic in a library is a finding only if the reader lets it through.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.location() {
        Some(place) if place.file().starts_with('/') => eprintln!("{panic}"),
        _ => report(panic),
    }));
    dimout_fuzz::target(&std::env::var("DIMOUT_FUZZ").unwrap_or_default())
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
