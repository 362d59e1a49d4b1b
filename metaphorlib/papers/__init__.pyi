from .boisson.recorded import recorded_items as recorded_items
from .paraphrase_prompts import DIRECT_CONDITIONS as DIRECT_CONDITIONS
from .paraphrase_prompts import ParaphraseParameters as ParaphraseParameters
from .paraphrase_prompts import find_letter as find_letter
from .paraphrase_prompts import recorded_paraphrases as recorded_paraphrases
from .paraphrase_prompts import unusable_metaphors as unusable_metaphors
from .paraphrase_prompts import usable_metaphors as usable_metaphors
