from pytest_devmatrix import Op


def softmax(x):
    return x.softmax(-1)


def pytest_devmatrix_ops():
    # The interpreter is slow, and the kernel has a program for each row.
    sizes = {"rows": range(1, 10), "n": [1, 17, 64, 131]}
    return [Op("row_softmax", softmax, library="torch", shapes={"x": "rows n"}, sizes=sizes)]
