#!/bin/bash
# Rebuilds models/pretrained.model and models/blank.model.
# usage: training/models.sh DATA, where DATA holds hots-train and turntable (see models/README.md)
set -euo pipefail
data=$(realpath "$1")
cd "$(dirname "$0")/.."
tablesight=${TABLESIGHT:-cargo run --release --}

$tablesight train simulator --blank --out models/blank.model
$tablesight train "$data/hots-train" "$data/turntable" --labels category --out models/pretrained.model \
  --rename cupecoorange=cup --rename edekaredbowl=bowl --rename helacurryketchup=ketchup_bottle \
  --rename jamilch=milk_carton --rename milk=milk_carton --rename kellogstoppasmini=cereal_box \
  --rename koellnmuesliknusperhonignuss=cereal_box --rename pringles=chips_can --rename pringlespaprika=chips_can \
  --rename pringlessalt=chips_can --rename siggbottle=water_bottle --rename tomatosauceorodiparma=food_can
