from concurrent.futures import ThreadPoolExecutor

from django.db import connection


def on_another_connection(function):
    def run():
        try:
            return function()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(run).result()
