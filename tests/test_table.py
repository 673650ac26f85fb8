from gpumatrix.records.outcome import outcomes
from gpumatrix.reports import table
from support import make_record


def rows(*records):
    lines = table.document(outcomes(records)).splitlines()
    return [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| ")
    ]


def test_releases_against_cuda_and_cudnn_with_the_axes_that_vary():
    old = {"version": "2.9.1+cu126", "cuda": "12.6", "cudnn": "9.10.2.21"}
    assert rows(
        make_record(cell="a"),
        make_record(cell="b", asked={"python": "3.10"}, status={"pool/a": "wrong"}),
        make_record(cell="c", resolved=old),
    ) == [
        [
            "framework",
            "version",
            "Python",
            "CUDA 12.6<br>cuDNN 9.10.2",
            "CUDA 13.0<br>cuDNN 9.19.0",
        ],
        ["torch", "2.9.1", "3.12", "✓ pass (full)", ""],
        ["torch", "2.11.0", "3.10", "", "◐ partial (full)<br>wrong-result: pool [1]"],
        ["torch", "2.11.0", "3.12", "", "✓ pass (full)"],
    ]


def test_a_square_of_two_cells_shows_the_worse():
    _, row = rows(make_record(cell="a"), make_record(cell="b", status={"gru/a": "wrong"}))
    assert row[-1].startswith("✗ fail (full), worst of 2<br>wrong-result [1]")


def test_each_gpu_and_driver_has_its_own_table_and_a_failure_has_its_cause():
    other = {"name": "local", "gpu": "H100", "driver": "590.44.01", "capability": "9.0"}
    text = table.document(
        outcomes([make_record(), make_record(host=other, status={"gru/a": "wrong"})])
    )
    assert "## H100, driver 580.95.05\n" in text
    assert (
        "\n1. gru/a failed: y is off. Probes: 5 pass, 1 wrong.\n" in text.partition("590.44.01")[2]
    )
    assert "## Legend" in text


def test_a_users_text_stays_text():
    hostile = "<script>|[x](y)\n# `h` *b*"
    failure = {"cause": "unknown", "reason": hostile}
    records = [make_record(cell="a", asked={"name": hostile}, failure=failure), make_record()]
    text = table.document(outcomes(records))
    assert text.count(r"&lt;script&gt;\|\[x\](y) \# \`h\` \*b\*") == 2
    assert "<script" not in text
