from homeassistant.components.tts import Provider


class Silent(Provider):
    default_language, supported_languages = "en", ("en",)

    def get_tts_audio(self, message, language, options):
        return "mp3", b""


def get_engine(hass, config, discovery_info=None):
    return Silent()
