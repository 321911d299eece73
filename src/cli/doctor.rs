//! `doctor`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::flags::SourceFlags;
use super::print;
use crate::doctor::{Finding, Verdict, examine};
use crate::source::{self, Source};

/// Each check reports its median verdict over this many frames.
const FRAMES: usize = 9;

#[derive(clap::Args)]
pub struct Doctor {
    /// A camera or a recording to check [default: only list cameras, libraries and permissions]
    #[arg(long)]
    source: Option<PathBuf>,
    #[command(flatten)]
    source_flags: SourceFlags,
}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let config = self.source_flags.config()?;
        let mut findings =
            vec![driver("libfreenect", source::kinect::serials()), driver("librealsense", source::realsense_cameras())];
        findings.extend(usb_cameras(Path::new("/sys/bus/usb/devices")));
        findings.iter().try_for_each(report)?;

        let Some(source) = self.source.or(config.source.clone()) else {
            return print::line("To check a camera's pictures too, add --source.");
        };
        let frames = Source::from(source).open(&config.source_options()?)?.take(FRAMES);
        let examined: Vec<_> = frames.map(|frame| Ok(examine(&frame?, config.workspace))).collect::<Result<_>>()?;
        ensure!(!examined.is_empty(), "the source has no frames");
        let mut faults = 0;
        for check in 0..examined[0].len() {
            let mut findings: Vec<&Finding> = examined.iter().map(|findings| &findings[check]).collect();
            findings.sort_by_key(|finding| finding.verdict);
            report(findings[findings.len() / 2])?;
            faults += usize::from(findings[findings.len() / 2].verdict == Verdict::Wrong);
        }
        ensure!(faults == 0, "{faults} of the source's checks failed");
        Ok(())
    }
}

fn report(finding: &Finding) -> Result<()> {
    let mark = match finding.verdict {
        Verdict::Good => "ok",
        Verdict::Doubtful => "note",
        Verdict::Wrong => "FAULT",
    };
    print::line(&format!("{mark:<6}{:<14}{}", finding.topic, finding.text))
}

fn driver(topic: &'static str, cameras: Result<Vec<String>, source::Error>) -> Finding {
    let (verdict, text) = match cameras {
        Ok(cameras) if cameras.is_empty() => (Verdict::Good, "loaded; it sees no camera".into()),
        Ok(cameras) => (Verdict::Good, format!("loaded; it sees {}", cameras.join("; "))),
        Err(cause) => (Verdict::Doubtful, cause.to_string()),
    };
    Finding { topic, verdict, text }
}

/// The supported cameras on the USB bus, and whether this user may open each.
fn usb_cameras(devices: &Path) -> Vec<Finding> {
    let camera = |device: PathBuf| {
        let read = |name: &str| std::fs::read_to_string(device.join(name)).ok().map(|text| text.trim().to_owned());
        let name = match (&*read("idVendor")?, &*read("idProduct")?) {
            ("045e", "02ae" | "02bf") => "Kinect".into(),
            ("8086", _) => read("product").filter(|product| product.contains("RealSense"))?,
            _ => return None,
        };
        let node = format!("/dev/bus/usb/{:0>3}/{:0>3}", read("busnum")?, read("devnum")?);
        let (verdict, access) = match rustix::fs::access(
            &node,
            rustix::fs::Access::READ_OK | rustix::fs::Access::WRITE_OK,
        ) {
            Ok(()) => (Verdict::Good, "may be opened".into()),
            Err(cause) => (
                Verdict::Wrong,
                format!(
                    "cannot be opened: {cause}. Install systemd/60-tablesight.rules, join the group video, and plug it in again."
                ),
            ),
        };
        Some(Finding { topic: "permissions", verdict, text: format!("{name} at {node} {access}") })
    };
    let found: Vec<Finding> = crate::files::list(devices).unwrap_or_default().into_iter().filter_map(camera).collect();
    let none = Finding {
        topic: "permissions",
        verdict: Verdict::Doubtful,
        text: "no Kinect or RealSense is on the USB bus. Check the cable, and the Kinect's power supply.".into(),
    };
    if found.is_empty() { vec![none] } else { found }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_camera_whose_node_cannot_be_opened_is_a_fault_and_other_devices_are_ignored() {
        let bus = tempfile::tempdir().unwrap();
        for (device, vendor, product) in [("1-1", "045e", "02ae"), ("1-2", "046d", "c077")] {
            std::fs::create_dir(bus.path().join(device)).unwrap();
            for (name, value) in [("idVendor", vendor), ("idProduct", product), ("busnum", "999"), ("devnum", "7")] {
                std::fs::write(bus.path().join(device).join(name), format!("{value}\n")).unwrap();
            }
        }
        let findings = usb_cameras(bus.path());
        assert_eq!(findings.iter().map(|finding| finding.verdict).collect::<Vec<_>>(), [Verdict::Wrong]);
        assert!(findings[0].text.contains("/dev/bus/usb/999/007") && findings[0].text.contains("60-tablesight.rules"));
    }
}
