ROWS = """\
case_name,n,x,incx,expect_result
small,9,INDEX,1,SUCCESS
large,101,INDEX,1,SUCCESS
typo,nine,INDEX,1,SUCCESS
"""


def test_a_board_runs_the_rows_of_a_blas_suite_beside_its_cases(start, cases):
    (cases / "csv").mkdir()
    (cases / "csv" / "sasum_test.csv").write_text(ROWS)
    lab = start(cases, boards={"a3": {"suites": [".", {"kind": "blas", "path": "csv"}]}}, limits={"blas_elements": 100})
    run = lab.start("/run a3")
    assert lab.wait(run)["state"] == "done"
    statuses = {name.removeprefix("csv/sasum_test/"): result["status"] for name, result in lab.results(run).items()}
    assert statuses == {"double": "OK", "small": "OK", "large": "SKIP", "typo": "FAIL"}
