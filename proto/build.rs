//! Compiles every file in `proto/`, with no need for protoc.

use std::{env, error::Error, fs, path::Path};

use tonic_prost_build::Builder;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut files = fs::read_dir("proto")?.map(|entry| entry.map(|e| e.path())).collect::<Result<Vec<_>, _>>()?;
    files.sort();
    let descriptors = protox::compile(files, ["proto"])?;

    let mut methods = Vec::new();
    for file in &descriptors.file {
        for service in &file.service {
            let prefix = format!("/{}.{}", file.package(), service.name());
            methods.extend(service.method.iter().map(|method| format!("{prefix}/{}", method.name())));
        }
    }
    fs::write(Path::new(&env::var("OUT_DIR")?).join("methods.rs"), format!("&{methods:?}"))?;

    // What a guard journals.
    let journalled = ["steps.Word", "steps.Credential", "shadow.Comparison", "shadow.Counts", "shadow.Pattern"];
    let readable =
        |builder: Builder, name| builder.type_attribute(format!(".dimout.{name}"), "#[derive(serde::Deserialize)]");
    journalled
        .into_iter()
        .fold(tonic_prost_build::configure(), readable)
        .codec_path("crate::codec::Codec")
        .btree_map(".")
        .include_file("packages.rs")
        .type_attribute(".", "#[derive(serde::Serialize)]")
        .extern_path(".dimout.values.Time", "crate::values::Time")
        .extern_path(".dimout.values.Names", "crate::values::Names")
        .type_attribute(".dimout.steps.Work.kind", r#"#[expect(clippy::large_enum_variant, reason = "few are held")]"#)
        .type_attribute(".dimout.access.Identity", "#[derive(serde::Deserialize)]")
        .type_attribute(".dimout.brownout.RefusedList", "#[serde(transparent)]")
        .field_attribute(".dimout.brownout.Refused.consumer", "#[serde(flatten)]")
        .compile_fds(descriptors)?;
    Ok(())
}
