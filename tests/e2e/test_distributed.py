"""torch.distributed.checkpoint in one process. test_ranks.py has a job of four."""

import pytest
from scenario_runs import check_summaries, run_scenarios

INCOMPLETE, CUT, MISMATCH = "incomplete-checkpoint", "truncated-archive", "state-dict-mismatch"
EARLIER, PARTIAL = "in its place: 'run/step-1'", "allow_partial_load=True), after"
EXPECTED = {
    "cut_data": (CUT, "checkpoint.load cannot load run/step-2: __0_0.distcp is cut off", EARLIER),
    "missing_data": (INCOMPLETE, "__0_0.distcp is missing", EARLIER),
    "cut_metadata": (CUT, ".metadata is cut off", "no damage was found in __0_0.distcp", EARLIER),
    "converted_without_metadata": (INCOMPLETE, "dcp_to_torch_save", ".metadata is missing"),
    "printed_and_survived": (CUT, "__0_0.distcp is cut off"),
    "no_such_folder": ("cannot-open", "nowhere: it does not exist"),
    "parent_folder": ("wrong-loader", "in its place: 'run/step-2'"),
    "data_file_as_path": ("wrong-loader", "give it the folder: 'run/step-2'"),
    "file_of_torch_save": ("wrong-loader", "read it with torch.load"),
    "written_as_safetensors": ("wrong-loader", "saved with SerializationFormat.SAFETENSORS"),
    "safetensors_after_other_entries": ("wrong-loader", "saved with SerializationFormat.SAFETENSORS"),
    "other_width": (MISMATCH, "8 in the checkpoint is 16", "model.1.weight", "!" + PARTIAL),
    "other_width_in_partial_load": (MISMATCH, "8 in the checkpoint is 16", "!ema."),
    "saved_under_wrapper": (MISMATCH, "with 'model.module.' in place of 'model.'", "!" + PARTIAL),
    "asked_without_nesting": (MISMATCH, "the checkpoint has 'model.' before 4 keys", "!" + PARTIAL),
    "number_for_saved_tensor": (MISMATCH, "torch.empty([]) at optimizer.step"),
    "another_model": (MISMATCH, "no key in common", "!" + PARTIAL),
    "parameter_without_optimizer_state": (MISMATCH, "optimizer.state.0.*", "without a gradient", PARTIAL),
    "optimizer_given_state_without_parameter": (MISMATCH, "missing 0.weight and 0.bias\n", "strict=False"),
    "optimizer_given_state_of_other_names": (MISMATCH, "0.0.weight", "!strict=False"),
    "folder_on_one_machine": (INCOMPLETE, "rank 1 cannot read the .metadata", "their machines share"),
    "data_on_one_machine": (INCOMPLETE, "rank 1 cannot read a file", "their machines share"),
    "entry_of_new_rank": (MISMATCH, "what rank 1 asks for", "loader_1", "the same number of ranks"),
    "class_of_entry_is_gone": ("missing-class", "make schedules importable"),
    "unpicklable_entries": (
        "unpicklable-object",
        "2 parts of `state`",
        "state['loader'].state_dict()['guard']",
        "state['extra']['rows']",
        "the newest whole checkpoint is run/step-1",
        "this checkpoint is lost: in run/step-2",
        "!wrapper",
    ),
    "unpicklable_among_threads": ("unpicklable-object", "['first']", ".distcp is incomplete"),
    "tensors_without_dense_data": (
        "unsupported-tensor",
        "state['model'].state_dict()['1.bias']",
        ".to_dense() on state['graph'][0]",
    ),
    "unawaited_lambda": ("local-object", "async_save", "['schedule']['rule']", "is lost: in step"),
    "unawaited_lambda_for_process": ("local-object", "async_save", "['rule']", "nothing is in step"),
    "lock_in_async_save": ("unpicklable-object", "async_save", "['extra']['guard']"),
    "unawaited_refused_write": (
        "disk-full",
        "async_save could not write",
        "run/step-3/__0_0.distcp",
        "the newest whole checkpoint is run/step-2",
    ),
    "whole_into_sharded": ("sharded-tensor", "4 DTensors only in the model", "set_model_state_dict(model"),
    "sharded_into_whole": ("sharded-tensor", "4 DTensors only in the checkpoint", "v.full_tensor()"),
}


@pytest.mark.needs(names=["modern"])
def test_saving_and_loading(one_env, sandbox):
    scenarios = run_scenarios(sandbox, one_env, "distributed_calls.py")
    check_summaries(scenarios, EXPECTED)
    unraised = [run for name, run in scenarios.items() if name.startswith(("quiet_", "unawaited_"))]
    assert [run.outcome for run in unraised if run.outcome["result"] != "returned"] == []
