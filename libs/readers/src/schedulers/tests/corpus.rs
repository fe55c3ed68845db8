//! The public files, against what each of them says.

use std::path::Path;

#[test]
#[ignore = "reads ../shared"]
fn of_schedulers() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus/schedulers");
    super::check(&folder, include_str!("corpus.txt"));
}
