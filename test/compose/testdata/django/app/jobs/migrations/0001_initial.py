from django.db import migrations, models


def key():
    return "id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel("Job", [key(), ("state", models.CharField(max_length=10, default="queued"))]),
        migrations.CreateModel("Tick", [key(), ("second", models.IntegerField())]),
    ]
