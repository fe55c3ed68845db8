//! How a page looks in the [`Browser`]: to axe-core, in the dark, on a phone, and as a picture.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Browser, npm_file};

/// The source of axe-core.
pub struct Axe(String);

impl Axe {
    /// Call it before making an [`crate::Estate`].
    #[track_caller]
    pub fn fetch() -> Self {
        Self(fs::read_to_string(npm_file("axe-core@4.14.1", "axe.min.js")).unwrap())
    }
}

impl Browser {
    /// In every page that is opened from now on.
    pub fn add_axe(&self, axe: &Axe) {
        self.dev_tools("Page.addScriptToEvaluateOnNewDocument", json!({ "source": axe.0 }));
    }

    /// The serious and critical findings of these rules of axe-core, or of all its rules if none is named.
    #[track_caller]
    pub fn axe_findings(&self, rules: &[&str]) -> Vec<String> {
        let mut options = json!({"preload": false, "resultTypes": ["violations"]});
        if !rules.is_empty() {
            options["runOnly"] = rules.into();
        }
        let found = self.script(&format!(
            "return axe.run({options}).then(({{ violations }}) => violations
                .filter(it => ['serious', 'critical'].includes(it.impact))
                .map(it => `${{it.id}}: ${{it.nodes[0].html.slice(0, 200)}} ${{it.nodes[0].failureSummary}}`))"
        ));
        serde_json::from_value(found).unwrap()
    }

    pub fn be_dark(&self, is_dark: bool) {
        let scheme = json!({"name": "prefers-color-scheme", "value": if is_dark { "dark" } else { "light" }});
        self.dev_tools("Emulation.setEmulatedMedia", json!({ "features": [scheme] }));
    }

    pub fn be_phone(&self, is_phone: bool) {
        let [width, height] = if is_phone { [375, 740] } else { [1360, 900] };
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.dev_tools("Emulation.setDeviceMetricsOverride", screen);
    }

    pub fn fits_the_window(&self) -> bool {
        self.script("return document.documentElement.scrollWidth <= innerWidth") == true
    }

    /// Saves the whole page as `NAME.png`, if `DIMOUT_SCREENSHOTS` names a folder.
    pub fn screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("DIMOUT_SCREENSHOTS") else { return };
        let clip = self.script(
            "return {x: 0, y: 0, scale: 1, width: innerWidth, height: Math.min(document.documentElement.scrollHeight, 3000)}",
        );
        let picture = self.dev_tools("Page.captureScreenshot", json!({"captureBeyondViewport": true, "clip": clip}));
        let name = name.trim_matches('/').replace(|letter: char| !letter.is_alphanumeric(), "-");
        let bytes = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
        fs::write(Path::new(&folder).join(name + ".png"), bytes).unwrap();
    }

    /// Presses the mouse at one point of the window, and lets it go at another.
    pub fn drag(&self, from: [f64; 2], to: [f64; 2]) {
        for (kind, [x, y]) in [("mousePressed", from), ("mouseMoved", to), ("mouseReleased", to)] {
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "buttons": 1, "clickCount": 1});
            self.dev_tools("Input.dispatchMouseEvent", event);
        }
    }

    /// Types into whatever has the focus. `\u{e007}` is Enter.
    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.call(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": strokes.collect::<Vec<_>>()}]}),
        );
    }

    #[track_caller]
    pub fn dev_tools(&self, command: &str, parameters: Value) -> Value {
        self.call("/goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }
}
