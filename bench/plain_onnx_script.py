"""The yardstick for an export. Usage: plain_onnx_script.py MODEL.onnx LABELS.csv."""

import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import pandas as pd
from PIL import Image
from scipy.special import softmax
from sklearn.metrics import average_precision_score, f1_score

session, labels_file = onnxruntime.InferenceSession(sys.argv[1]), Path(sys.argv[2])
labels = pd.read_csv(labels_file, index_col="path")
pixels = np.stack([Image.open(labels_file.parent / name) for name in labels.index])
mean, std = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
batches = (((pixels[at : at + 8] / np.float32(255) - mean) / std) for at in range(0, len(pixels), 8))
logits = np.concatenate([session.run(None, {"images": batch.transpose(0, 3, 1, 2)})[0] for batch in batches])
table = pd.DataFrame(softmax(logits, axis=1), labels.index, labels.columns)
for name in labels:
    print(name, average_precision_score(labels[name], table[name]), f1_score(labels[name], table[name] > 0.5))
