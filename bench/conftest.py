def pytest_addoption(parser):
    parser.addoption("--scale", type=float, default=0.2, help="the share of each workload's rows to use")
