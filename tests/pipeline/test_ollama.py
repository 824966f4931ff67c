"""The Modelfile and the GGUF file. Most of this needs the real `ollama` program."""

import json
import shutil

import ollama_replies
import pytest
from runs import make_recipe, run
from tiny import FAMILIES, family_tokenizer, make_tokenizer, recipe_for

from manymodes.export.modelfile import go_template, modelfile
from manymodes.export.ollama import private_ollama
from manymodes.models.chat import ChatFormat

needs_ollama = pytest.mark.skipif(not shutil.which("ollama"), reason="ollama is not installed")
AWKWARD = (
    '{% for m in messages %}{{ \'{{"""" {\' }}{{ m.role }}"{{ m.content }}<|end|>{% endfor %}'
    '{% if add_generation_prompt %}Go "on"{% endif %}'
)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ollama")
    recipe = make_recipe(folder, architecture="qwen2", tokenizer=make_tokenizer(merges=[("o", "n")]))
    run(recipe, folder / "run", "stages=sft,eval,export", "eval.temperature=0", "system_prompt=Hi.")
    return folder / "run"


def test_the_template_has_the_runs_own_text_around_each_message():
    assert go_template(ChatFormat(make_tokenizer())) == (
        "{{ if .System }}<s><|system|>{{ .System }}<|end|><|user|>{{ else }}<s><|user|>{{ end }}"
        '{{ range .Messages }}{{ if eq .Role "user" }}{{ .Content }}{{ else if eq .Role "assistant" }}'
        "<|end|><|assistant|>{{ .Content }}<|end|><|user|>{{ end }}{{ end }}<|end|><|assistant|>"
    )


def test_a_template_for_one_turn_alone_still_gets_a_modelfile():
    last_alone = "<|user|>{{ messages[-1].content }}<|end|>"
    assert go_template(ChatFormat(make_tokenizer(last_alone))) == "<|user|>{{ .Prompt }}<|end|>"


def test_gguf_says_what_it_needs(recipe, copy, command, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "needs the `ollama` program" in command("gguf", copy)[0]
    run(recipe, copy, "export.merge=false")
    assert "export.merge=true" in command("gguf", copy)[0]


@needs_ollama
def test_ollama_repeats_the_evaluation_from_the_folder_and_from_gguf(exported, command, capsys):
    assert command("gguf", exported) == (0, f"{exported / 'merged/gguf/model.gguf'}\n")
    for options in ([], ["--gguf"]):
        ollama_replies.main([str(exported), "--json", "--replies=4", *options])
        assert json.loads(capsys.readouterr().out)["prompts_of_same_length"] == 4


@needs_ollama
def test_gguf_is_quantised_on_request_and_a_failure_leaves_it(exported, command):
    assert command("gguf", exported, "--quantize", "q8_0")[0] == 0
    size = (exported / "merged/gguf/model.gguf").stat().st_size
    assert size < (exported / "merged/model.safetensors").stat().st_size / 3
    assert "`ollama create` failed" in command("gguf", exported, "--quantize", "tiny")[0]
    assert (exported / "merged/gguf/model.gguf").stat().st_size == size
    assert not list(exported.glob(".ollama-*"))


@needs_ollama
def test_ollama_renders_each_familys_prompts_as_its_own_template_does(exported, llama, tmp_path):
    templates = sorted({template for _, template, _ in FAMILIES.values()})
    chats = [["user"], ["system", "user"], ["user", "assistant", "user"]]
    with private_ollama(tmp_path) as ollama:
        ollama.command("create", "weights", "-f", exported / "merged/Modelfile")
        for tokenizer in [*map(family_tokenizer, templates), make_tokenizer(AWKWARD)]:
            settings = modelfile(recipe_for(llama), ChatFormat(tokenizer))
            (tmp_path / "Modelfile").write_text(settings.replace("FROM .", "FROM weights", 1))
            ollama.command("create", "export", "-f", tmp_path / "Modelfile")
            for roles in chats:
                if "system" in roles and ".System" not in settings:
                    continue
                messages = [{"role": role, "content": f"Text {n}."} for n, role in enumerate(roles)]
                served = ollama_replies.reply(ollama, messages, _debug_render_only=True)
                expected = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
                assert served["_debug_info"]["rendered_template"] == expected
