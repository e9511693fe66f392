from django.core.wsgi import get_wsgi_application
from django.db.backends.sqlite3.base import DatabaseWrapper

# SQLite fails a transaction at once, whatever the timeout, if it has read and then finds another writing. One that
# takes the write lock first waits its turn. Django has a setting for this only from 5.1.
DatabaseWrapper._start_transaction_under_autocommit = lambda self: self.cursor().execute("BEGIN IMMEDIATE")

application = get_wsgi_application()
