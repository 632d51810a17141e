"""Every dialect that the scripted provider speaks."""

from .dialect import Dialect
from .openai import Chat, Responses

ANTHROPIC, CHAT, RESPONSES = Dialect(), Chat(), Responses()
DIALECTS = [ANTHROPIC, CHAT, RESPONSES]
