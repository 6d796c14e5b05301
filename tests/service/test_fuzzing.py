from harness.fuzzing import fuzz, readers


def test_a_mutated_file_is_read_or_refused(tmp_path):
    for name, reader in readers(tmp_path).items():
        assert fuzz(*reader, mutants=25).keys() <= {"read", "refused"}, name
