//! Frames, for a program or for a person.

use std::fmt::Write as _;
use std::io::Write;

use anyhow::Result;

use crate::grpc::proto::{Detection, DetectionFrame, Event, EventKind};

pub fn json(message: &impl serde::Serialize) -> Result<()> {
    line(&serde_json::to_string(message)?)
}

pub fn line(text: &str) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

pub fn frame(frame: &DetectionFrame, as_json: bool) -> Result<()> {
    if as_json {
        return json(frame);
    }
    // A name may come from a client, and must not steer the terminal.
    let name = if frame.frame_name.is_empty() {
        format!("frame {}", frame.sequence)
    } else {
        frame.frame_name.replace(char::is_control, "\u{fffd}")
    };
    let summary = match frame.detections.len() {
        0 => frame.empty_reason.clone(),
        1 => "1 object".into(),
        count => format!("{count} objects"),
    };
    let mut text = format!("{name}: {summary} ({:.1} ms)", frame.timings.unwrap_or_default().total_ms);
    for row in frame.detections.iter().map(detection).chain(frame.events.iter().map(event)) {
        write!(text, "\n  {row}")?;
    }
    line(&text)
}

pub fn detection(detection: &Detection) -> String {
    let bounds = detection.r#box.unwrap_or_default();
    let (at, size) = (bounds.pose.unwrap_or_default().position.unwrap_or_default(), bounds.size.unwrap_or_default());
    let name = match (&detection.label, detection.hypotheses.first()) {
        (Some(label), Some(best)) => format!("{label} {:.0}%", 100.0 * best.score),
        _ => "(unknown)".into(),
    };
    let [length, width, height] = [size.x, size.y, size.z].map(|metres| 100.0 * metres);
    format!(
        "track {:<3} {name:<26} at {:+.3} {:+.3} {:+.3} m, {length:4.1} x {width:4.1} x {height:4.1} cm",
        detection.track_id, at.x, at.y, at.z
    )
}

pub fn event(event: &Event) -> String {
    let change = match event.kind() {
        EventKind::Appeared => "appeared",
        EventKind::Moved => "moved",
        EventKind::Removed => "was removed",
        EventKind::Unspecified => "changed",
    };
    format!("track {:<3} {} {change}", event.track_id, event.label.as_deref().unwrap_or("(unknown)"))
}
