"""Exports small scikit-learn models: python from_scikit_learn.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn import decomposition, ensemble, linear_model, naive_bayes, neural_network, preprocessing, tree
from sklearn.base import is_classifier
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline


def estimators():
    yield "logistic", make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())
    yield "ridge", make_pipeline(preprocessing.Normalizer(), decomposition.PCA(3), linear_model.Ridge())
    yield "tree", tree.DecisionTreeClassifier(max_depth=4)
    yield "forest", ensemble.RandomForestClassifier(5, max_depth=4)
    yield "boosting", ensemble.GradientBoostingClassifier(n_estimators=5)
    yield "boosted_regression", ensemble.GradientBoostingRegressor(n_estimators=5)
    yield "perceptron", make_pipeline(preprocessing.MinMaxScaler(), neural_network.MLPClassifier([8], max_iter=20))
    yield "bayes", naive_bayes.GaussianNB()
    yield "clusters", KMeans(3)


def main(folder):
    np.random.seed(0)
    x = np.random.standard_normal((200, 6)).astype(np.float32)
    signal = x[:, 0] + x[:, 1] * x[:, 2]
    for name, estimator in estimators():
        for classes in (2, 3) if is_classifier(estimator) else (0,):
            estimator.fit(x, np.digitize(signal, [0, 1][: classes - 1]) if classes else signal)
            Path(f"{folder}/scikit_{name}_{classes}.onnx").write_bytes(to_onnx(estimator, x[:1]).SerializeToString())


if __name__ == "__main__":
    main(sys.argv[1])
