def pytest_addoption(parser):
    parser.addoption("--arch", choices=["x86_64", "aarch64"], required=True)
