"""Goes from a novel to its mean silhouette, as a careful researcher would write it without bertspace.

python plain_job.py NOVEL.txt MODEL BATCH_SIZE
"""

import sys
from pathlib import Path

import nltk
import numpy as np
import torch
from sklearn.neighbors import NearestNeighbors
from transformers import AutoModel, AutoTokenizer

path, name, size = sys.argv[1], sys.argv[2], int(sys.argv[3])
tokenizer, model = (
    AutoTokenizer.from_pretrained(name),
    AutoModel.from_pretrained(name, add_pooling_layer=False),
)
paragraphs = Path(path).read_text(encoding="utf-8").split("\n\n")
sentences = [text for paragraph in paragraphs for text in nltk.sent_tokenize(" ".join(paragraph.split()))]
pairs = tokenizer(list(zip(sentences[::2], sentences[1::2], strict=False)), truncation=True)
order = np.argsort([len(ids) for ids in pairs.input_ids])

vectors, types = [], []
with torch.inference_mode():
    for at in range(0, len(order), size):
        chosen = {key: [values[index] for index in order[at : at + size]] for key, values in pairs.items()}
        batch = tokenizer.pad(chosen, return_tensors="pt")
        real = ~torch.isin(batch.input_ids, torch.tensor(tokenizer.all_special_ids))
        vectors.append(model(**batch).last_hidden_state[real].numpy())
        types.append(batch.input_ids[real].numpy())
vectors = np.concatenate(vectors)
_, types, counts = np.unique(np.concatenate(types), return_inverse=True, return_counts=True)

sums = torch.zeros(len(counts), vectors.shape[1]).index_add(
    0, torch.from_numpy(types), torch.from_numpy(vectors)
)
centroids = (sums.numpy() / counts[:, None]).astype(np.float32)
cohesion = np.linalg.norm(vectors - centroids[types], axis=1)
distances, nearest = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(centroids).kneighbors(vectors)
separation = np.where(nearest[:, 0] == types, distances[:, 1], distances[:, 0])
print(np.mean((separation - cohesion) / np.maximum(separation, cohesion)))
