//! Prints what appears on the table, moves and is removed, from a running daemon.
//!
//! Start `tablesight demo`, then `cargo run --example client`. An address may follow.

use anyhow::Result;
use tablesight::config::DEFAULT_ADDRESS;
use tablesight::grpc::proto::{WatchDetectionsRequest, recognizer_client::RecognizerClient};

#[tokio::main]
async fn main() -> Result<()> {
    let address = std::env::args().nth(1).unwrap_or_else(|| DEFAULT_ADDRESS.into());
    let mut client = RecognizerClient::connect(format!("http://{address}")).await?;
    let mut frames = client.watch_detections(WatchDetectionsRequest::default()).await?.into_inner();
    // A stream tells of changes from now on, so its first frame says what is there already.
    for found in frames.message().await?.into_iter().flat_map(|frame| frame.detections) {
        println!("track {} is {}", found.track_id, found.label.as_deref().unwrap_or("unknown"));
    }
    while let Some(frame) = frames.message().await? {
        for event in frame.events {
            let at = event.position.unwrap_or_default();
            println!("track {}: {:?} at {:.3} {:.3} {:.3}", event.track_id, event.kind(), at.x, at.y, at.z);
        }
    }
    Ok(())
}
