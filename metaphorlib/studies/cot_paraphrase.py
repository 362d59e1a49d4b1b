"""Prystawski et al. (2022): does a rationale help a model to choose a metaphor's best paraphrase?"""

from metaphorlib.studies.contract import Study
from metaphorlib.studies.cot_prompts import ParaphraseParameters
from metaphorlib.studies.cot_summary import summarise
from metaphorlib.studies.cot_trials import live_trials, materials, recorded_trials

STUDY = Study(
    kind="paraphrases",
    needs="generate",
    data=("katz",),
    starter=("starter-paraphrases",),
    recording="paraphrase",
    trials=live_trials,
    recorded_trials=recorded_trials,
    summarise=summarise,
    parameters=ParaphraseParameters,
    materials=materials,
)
