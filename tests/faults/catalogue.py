"""Faults that the tests must notice, each as an edit to the package. plant.py tries them."""

from typing import Literal, NamedTuple


class Fault(NamedTuple):
    name: str
    file: str
    """Within src/manymodes."""
    old: str
    """Occurs once in the file."""
    new: str
    test: str
    """The pytest node id, within tests, that must fail."""
    needs: Literal["vllm", "gpu"] | None = None


ENGINE_FOLLOWS = (
    "sampling/test_vllm.py::TestRunningEngine::"
    "test_samples_follow_the_adapter_over_three_updates_and_back_to_base"
)
AGREEMENT = "faults/test_training.py::test_trainer_and_sampler_score_fresh_rollouts_alike"
SEEDS = "faults/test_training.py::test_no_two_rollouts_share_their_randomness"
QUANTISED = "faults/test_weights.py::test_4bit_weights_outlast_new_adapters_and_export_unquantised"
KILLED = "faults/test_saving.py::test_a_whole_checkpoint_is_the_latest_at_every_moment_of_a_save"
ROUND_TRIP = "pipeline/test_export.py::test_logits_and_stop_tokens_survive_the_round_trip[False]"
NO_ANSWER = "rewards/test_choices.py::test_empty_hedged_and_echoed_replies_have_no_answer"

REQUANTISE = """from bitsandbytes.functional import quantize_4bit
        for name, layer in zip(self.columns, getattr(self.frozen, "layers", ())):
            for sign in (1, -1) if name in adapter.factors else ():
                weight = dense_weight(layer)
                weight = weight + sign * (adapter.factors[name].up @ adapter.factors[name].down).to(weight)
                packed, scales = quantize_4bit(weight, quant_type="nf4", compress_statistics=True)
                layer.weight.data = packed
                layer.weight.quant_state = layer.quant_state = scales
        if not parts:"""

FAULTS = [
    # Sampling
    Fault(
        "engine-keeps-first-adapter",
        "sampling/vllm_engine.py",
        "import LoRARequest\n",
        "import LoRARequest\n        if self._lora_request and adapter.factors:\n            return\n",
        ENGINE_FOLLOWS,
        "vllm",
    ),
    Fault(
        "engine-asked-without-adapter",
        "sampling/vllm_engine.py",
        "lora_request=self._lora_request",
        "lora_request=None",
        ENGINE_FOLLOWS,
        "vllm",
    ),
    Fault(
        "adapter-versions-share-a-name",
        "sampling/vllm_engine.py",
        'f"version-{adapter_id}"',
        '"policy"',
        ENGINE_FOLLOWS,
        "vllm",
    ),
    Fault(
        "builtin-samples-bare-weights",
        "sampling/builtin.py",
        "network.adapted(self._adapter)",
        "network",
        "sampling/test_builtin.py::test_logprobs_are_the_adapted_models_while_rows_come_and_go[llama]",
    ),
    Fault(
        "shipped-top-k-obeyed",
        "sampling/builtin.py",
        "if network := self._source.network:",
        """from transformers import GenerationConfig
        if GenerationConfig.from_pretrained(self._source.name).top_k == 1:
            decoding = Decoding(decoding.max_tokens, temperature=0)
        if network := self._source.network:""",
        "sampling/test_builtin.py::test_the_checkpoints_generation_defaults_do_not_apply",
    ),
    Fault("run-seed-unused", "solver.py", "derive_seeds(count, self.seed,", "derive_seeds(count, 0,", SEEDS),
    Fault("steps-share-randomness", "rl/loop.py", 'f"grpo {step}"', '"grpo"', SEEDS),
    # Weights
    Fault(
        "lora-start-unseeded",
        "models/policy.py",
        "torch.manual_seed(recipe.seed + parent.rank)",
        "pass",
        "faults/test_weights.py::test_the_seed_alone_decides_how_an_adapter_starts",
    ),
    Fault(
        "frozen-weights-drift",
        "models/projection.py",
        "if not parts:",
        """for span, (down, up) in parts:
            self.frozen.weight[span] += up @ down
            self.frozen.weight[span] -= up @ down
        if not parts:""",
        "sampling/test_builtin.py::test_frozen_bf16_weights_survive_a_thousand_updates",
    ),
    Fault(
        "adapter-folded-into-bf16",
        "models/projection.py",
        "if isinstance(self.frozen, Dense) and merges(self.frozen.weight.device, self.dtype):",
        """parts = [(span, Factors(*(each.to(self.dtype) for each in pair))) for span, pair in parts]
        if isinstance(self.frozen, Dense):""",
        "faults/test_weights.py::test_an_update_below_the_resolution_of_bf16_weights_reaches_the_output",
    ),
    Fault("nf4-requantised", "models/projection.py", "if not parts:", REQUANTISE, f"{QUANTISED}[float32]"),
    Fault(
        "nf4-requantised-on-gpu",
        "models/projection.py",
        "if not parts:",
        REQUANTISE,
        f"{QUANTISED}[bfloat16]",
        "gpu",
    ),
    Fault(
        "all-logits-at-once",
        "models/scoring.py",
        "max(256, LOGITS_PER_CHUNK // len(head))",
        "len(hidden)",
        "faults/test_weights.py::test_a_pass_never_holds_the_logits_of_all_its_tokens",
    ),
    Fault(
        "all-logits-at-once-on-gpu",
        "models/scoring.py",
        "max(256, LOGITS_PER_CHUNK // len(head))",
        "len(hidden)",
        "faults/test_weights.py::test_the_longest_rollouts_of_a_large_vocabulary_train_within_a_gigabyte",
        "gpu",
    ),
    # Tokens
    Fault(
        "doubled-bos",
        "models/chat.py",
        "self._render(messages), add_special_tokens=False",
        "self._render(messages)",
        "models/test_chat.py::test_a_prompt_has_only_the_bos_that_its_template_writes[True]",
    ),
    Fault(
        "end-token-taken-for-padding",
        "models/chat.py",
        "(*token_ids, self.end_id)",
        "tuple(each for each in [*token_ids, self.end_id] if each != self.tokenizer.pad_token_id)",
        "sft/test_sft.py::test_one_correct_whole_trajectory_is_kept_and_the_rest_are_counted",
    ),
    Fault(
        "template-eats-thoughts",
        "models/chat.py",
        "if THINK_CLOSE in text:",
        """if THINK_CLOSE not in self._render([{"role": "assistant", "content": text}], False):
            text = text.rpartition(THINK_CLOSE)[2]
        if THINK_CLOSE in text:""",
        "models/test_chat.py::test_reasoning_is_trained_whole_in_one_think_block",
    ),
    Fault(
        "long-trajectories-clipped",
        "sft/examples.py",
        "trajectory.text, trajectory.finished)",
        "trajectory.text, trajectory.finished)[: recipe.max_new_tokens]",
        "sft/test_sft.py::test_keeping_all_still_shortens_nothing",
    ),
    Fault(
        "sft-on-nothing",
        "sft/examples.py",
        "if not examples:",
        "if False:",
        "sft/test_sft.py::test_having_nothing_to_train_on_is_an_error",
    ),
    Fault(
        "only-first-prompt-measured",
        "pipeline/lengths.py",
        "max(lengths)",
        "lengths[0]",
        "faults/test_training.py::test_one_long_prompt_at_the_end_of_the_file_is_named_by_the_plan",
    ),
    # The objective and its guards
    Fault(
        "kl-anchor-skips-sft",
        "rl/loop.py",
        "scorer_for(parent)",
        "scorer_for(Adapter())",
        "rl/test_loop.py::test_kl_is_to_the_sft_model_and_the_sampler_agrees_at_any_temperature",
    ),
    Fault(
        "trainer-ignores-temperature",
        "rl/loop.py",
        "parent, recipe, self.config.temperature)",
        "parent, recipe)",
        AGREEMENT,
    ),
    Fault(
        "nucleus-only-in-sampler",
        "rl/loop.py",
        "max_new_tokens, config.temperature)",
        "max_new_tokens, config.temperature, top_p=0.8)",
        AGREEMENT,
    ),
    Fault(
        "divisor-spans-several-steps",
        "rl/objective.py",
        ".sum().clamp(min=1)",
        ".sum().clamp(min=1) / config.steps_per_generation",
        "rl/test_gradients_match_trl.py::test_each_normalisation[llama-dapo-0.0-untied]",
    ),
    Fault(
        "each-pass-averaged-apart",
        "models/scoring.py",
        "strict=True)]).sum()",
        "strict=True)]).mean()",
        "sft/test_sft.py::test_the_gradient_is_the_mean_over_completion_and_end_tokens_however_it_is_batched",
    ),
    Fault(
        "masked-rollouts-dilute",
        "rl/objective.py",
        "(lengths * counted).sum()",
        "lengths.sum()",
        "rl/test_gradients_match_trl.py::test_masking_cut_off_rollouts[llama-dapo]",
    ),
    Fault(
        "masked-step-divides-by-zero",
        "rl/objective.py",
        ".clamp(min=1)",
        "",
        "rl/test_loop.py::test_a_wholly_masked_step_has_a_zero_gradient",
    ),
    Fault(
        "endless-ties-succeed",
        "rl/loop.py",
        "if not state.ties.ever_untied:",
        "if False:",
        "rl/test_loop.py::test_a_run_in_which_every_group_ties_is_no_success[at the end]",
    ),
    Fault(
        "stale-sampler-tolerated",
        "rl/guards.py",
        "self._strikes == STALE_STRIKES",
        "False",
        "rl/test_loop.py::test_a_sampler_that_stops_updating_stops_the_run[3-100-stale weights]",
    ),
    # Grading
    Fault(
        "containment-counts",
        "rewards/grading.py",
        "answers[0] == gold",
        "answers[0] in gold or gold in answers[0]",
        "rewards/test_text.py::test_part_of_the_gold_or_more_than_it_is_wrong",
    ),
    Fault(
        "blank-or-listing-reply-wins",
        "rewards/grading.py",
        "answers = final_answers(",
        """if completion.strip() in gold or gold in completion:
        return Grade(gold, True)
    answers = final_answers(""",
        NO_ANSWER,
    ),
    Fault(
        "any-single-letter-is-an-option",
        "rewards/choices.py",
        "if letter := self._only_letter(text):",
        r"""if found := re.findall(rf"(?i)\b[{self._letters}]\b", text):
            return [found[-1].upper()]
        if letter := self._only_letter(text):""",
        f"{NO_ANSWER}[The answer is a gas.-None]",
    ),
    Fault(
        "unfinished-reply-paid",
        "rewards/grader.py",
        "completion.finished or self._grade_truncated",
        "True",
        "rewards/test_grader.py::test_the_default_reward_is_one_for_a_finished_exact_match",
    ),
    Fault(
        "maths-needs-main-thread",
        "rewards/maths.py",
        "return verify_in_worker(",
        """import signal
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
    except ValueError:
        return False
    return verify_in_worker(""",
        "rewards/test_maths.py::test_threads_get_their_own_verdicts",
    ),
    Fault(
        "grader-failures-uncounted",
        "rewards/grader.py",
        "if result.error is not None and",
        "if False and",
        "rewards/test_grader.py::test_grader_errors_are_counted_apart_and_stop_the_run_when_frequent",
    ),
    Fault(
        "maths-without-watchdog",
        "rewards/math_worker.py",
        "faulthandler.dump_traceback_later(deadline_seconds, exit=True, file=silence)",
        "pass",
        "faults/test_grading.py::test_an_endless_comparison_is_given_up",
    ),
    Fault(
        "only-right-hand-sides-compared",
        "rewards/maths.py",
        "_skeleton(answer) == _skeleton(gold)",
        '_skeleton(answer).split("=")[-1] == _skeleton(gold).split("=")[-1]',
        "rewards/test_maths.py::test_a_near_miss_is_wrong_without_being_an_error",
    ),
    # Data
    Fault(
        "gold-loaded-unchecked",
        "data/problems.py",
        "check_gold(gold, kind, choices)",
        "gold",
        "faults/test_grading.py::test_gold_that_no_answer_could_match_is_refused_with_its_row",
    ),
    Fault(
        "positions-always-from-one",
        "data/answer_key.py",
        "readings[Notation.POSITION][0] - self._base",
        "(readings[Notation.POSITION][0] - 1) % len(options.texts)",
        "data/test_benchmarks.py::test_medmcqa_answers_are_positions_in_the_base_that_the_file_shows",
    ),
    Fault(
        "hidden-label-becomes-last-option",
        "data/benchmarks/exams.py",
        'row.take_text("cop")',
        'row.take_text("cop").replace("-1", "D")',
        "data/test_benchmarks.py::test_medmcqas_unlabelled_split_points_to_validation",
    ),
    Fault(
        "numeric-key-left-as-gold",
        "data/problems.py",
        "else normal_gold",
        "else entry.answer if entry.options else normal_gold",
        "data/test_benchmarks.py::test_arc_keys_become_letters[1234-False]",
    ),
    # Evaluation
    Fault(
        "evaluation-drops-adapter",
        "evaluation/stage.py",
        "sampler.use(adapter)",
        "sampler.use(Adapter())",
        "pipeline/test_run.py::test_each_stage_teaches_what_only_it_can",
    ),
    Fault(
        "scores-reused-across-adapters",
        "pipeline/inputs.py",
        'inputs | {"adapters": weights,',
        'inputs | {"adapters": {},',
        "pipeline/test_run.py::test_a_changed_setting_redoes_only_what_depends_on_it_and_loses_nothing",
    ),
    Fault(
        "pairing-ignored",
        "accuracy.py",
        "stats.binomtest(fixed, fixed + broken)",
        "stats.fisher_exact([np.bincount([t.correct for t in side], minlength=2) for side in zip(*pairs)])",
        "test_statistics.py::test_the_paired_test_is_mcnemars",
    ),
    Fault(
        "paired-by-position",
        "accuracy.py",
        "[(trajectory, later[trajectory.problem_id]) for trajectory in before]",
        "list(zip(before, after))",
        "faults/test_grading.py::test_the_order_of_results_does_not_change_a_comparison",
    ),
    # Export
    Fault(
        "merge-adds-nothing", "export/merging.py", '(weight + update).to("cpu"', 'weight.to("cpu"', ROUND_TRIP
    ),
    Fault(
        "export-rounds-update-away",
        "export/stage.py",
        "surviving < MIN_SURVIVING_SHARE",
        "False",
        "pipeline/test_export.py::test_an_update_that_bf16_would_round_away_is_stored_in_fp32[0.003-float32]",
    ),
    Fault(
        "export-omits-first-adapter",
        "pipeline/run.py",
        "self._adapter(weights), probes",
        "self._adapter(dict([*weights.items()][-1:])), probes",
        "pipeline/test_export.py::test_a_fresh_process_without_peft_gets_both_stages_behaviour_and_stops",
    ),
    Fault(
        "swapped-parent-accepted",
        "models/policy.py",
        "file_digest(file) != digest",
        "False",
        "pipeline/test_run.py::test_an_altered_parent_adapter_is_refused",
    ),
    Fault(
        "export-stops-on-wrong-token",
        "export/stage.py",
        "sorted(source.chat.stop_ids)",
        "[source.chat.tokenizer.eos_token_id]",
        ROUND_TRIP,
    ),
    Fault(
        "export-swaps-template",
        "export/stage.py",
        "tokenizer.save_pretrained(folder)",
        """tokenizer.chat_template = "{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %}"
    tokenizer.save_pretrained(folder)""",
        ROUND_TRIP,
    ),
    Fault(
        "export-ties-separate-head",
        "export/stage.py",
        "model.save_pretrained(folder)",
        """model.config.tie_word_embeddings = True
    model.lm_head.weight = model.get_input_embeddings().weight
    model.save_pretrained(folder)""",
        ROUND_TRIP,
    ),
    # Resuming, processes and installs
    Fault(
        "resume-rewinds-problems",
        "rl/state.py",
        "self.curriculum = Curriculum(**",
        "_ = Curriculum(**",
        "rl/test_loop.py::test_a_run_that_samples_ahead_resumes_to_the_same_weights[ahead]",
    ),
    Fault(
        "checkpoint-written-in-place",
        "run_folder.py",
        'with whole_folder(self.folder / f"step-{step}") as folder:',
        """(folder := self.folder / f"step-{step}").mkdir(parents=True)
        if True:""",
        KILLED,
    ),
    Fault(
        "pruned-before-saving",
        "run_folder.py",
        'earlier = list(self.folder.glob("step-*"))',
        'earlier = [path for path in self.folder.glob("step-*") if shutil.rmtree(path)]',
        KILLED,
    ),
    Fault(
        "idle-process-skips-the-sum",
        "models/scoring.py",
        "sum_over_processes([total, *gradients])",
        """if own_share(examples):
            sum_over_processes([total, *gradients])""",
        "faults/test_ranks.py::test_a_process_with_no_examples_gets_the_others_gradient",
    ),
    Fault(
        "absent-extra-found-late",
        "pipeline/support.py",
        "find_spec(module) is None",
        "False",
        "faults/test_installs.py::test_a_missing_extra_is_named_by_the_plan",
    ),
    Fault(
        "version-clash-tolerated",
        "versions.py",
        "not wanted.specifier.contains(found, prereleases=True)",
        "False",
        "faults/test_installs.py::test_an_unsupported_library_version_is_named_at_the_start",
    ),
]
