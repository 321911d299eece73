#!/bin/bash
# Trains the segmentation network: first on the simulator alone, then with recorded frames mixed in.
# It takes about an hour on one core and 6 GB of disk, and needs Python with torch and safetensors.
#
# usage: training/segmenter.sh DATA WORK [K/N]
#   DATA holds hots-train and mosd-learn. The weights are written to WORK, to be copied to models/.
#   With K/N, the Kth of N blocks of the recorded frames is left out, for cross-validation.
set -euo pipefail
data=$(realpath "$1") work=$(realpath "$2") hold_out=(${3:+--hold-out "$3"})
cd "$(dirname "$0")/.."
generate() { cargo run --release --example segmenter_data -- "$@"; }

generate "$work/simulated" --count 4000
generate "$work/hots" --count 16 --scenes "$data/hots-train" "${hold_out[@]}"
generate "$work/mosd" --count 16 --scenes "$data/mosd-learn" "${hold_out[@]}"
python3 training/segmenter.py "$work/segmenter-simulated.safetensors" "$work/simulated:1" --steps 12000
python3 training/segmenter.py "$work/segmenter.safetensors" "$work/simulated:0.55" "$work/hots:0.28" "$work/mosd:0.17" \
  --steps 12000 --rate 3e-3 --start "$work/segmenter-simulated.pt"
