from jevgc_core.jev import Ask, JevSettings, Judge, Noul, connect

QUESTION = {"q": Noul("Is it so?")}


def client_for(server, **settings):
    return connect(JevSettings(**{**server.settings, **settings}))


def judge_for(server, **settings):
    return Judge(client_for(server, **settings))


def ask_once(state="state", questions=QUESTION):
    return (yield Ask(state, questions))
