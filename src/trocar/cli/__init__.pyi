from .app import new_app as new_app
